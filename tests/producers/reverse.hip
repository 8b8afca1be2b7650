// Without HIP's headers, which would define these.
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __device__ __attribute__((device))
extern "C" __device__ unsigned long _Z12get_local_idj(unsigned);
extern "C" __device__ __attribute__((convergent)) void _Z7barrierj(unsigned);

extern "C" __global__ void reverse(float *data) {
    __shared__ float tile[8];
    unsigned i = _Z12get_local_idj(0);
    tile[i] = data[i];
    _Z7barrierj(1);
    data[i] = tile[7 - i];
}
