#include "offload_runtime.h"

void twice(int *y, int n) {
#pragma omp target teams distribute parallel for map(from : y[0 : n])
    for (int i = 0; i < n; i++)
        y[i] = 2 * i;
}
