// half, bfloat16, the C and C++ libraries, and a device_global that is freed at exit.
#include <cmath>
#include <complex>
#include <cstdio>
#include <cstring>
#include <sycl/sycl.hpp>
using namespace sycl;
using ext::oneapi::bfloat16;
namespace X = ext::oneapi::experimental;

struct Pair {
  char small;
  double large;
};
constexpr specialization_id<Pair> pair{Pair{1, 2}};
X::device_global<float[4]> table;

struct Static {
  queue q;
  int *p = malloc_device<int>(4, q);
  ~Static() { free(p, q); }
} late;

int main() {
  queue &q = late.q;
  float *f = malloc_shared<float>(8, q);
  f[0] = 1.5f, f[1] = 2049, f[2] = 257, f[3] = 16;
  q.submit([&](handler &h) {
     h.set_specialization_constant<pair>({3, 0.25});
     h.single_task([=](kernel_handler k) {
       f[4] = half(f[0]) * half(f[1]);
       f[5] = bfloat16(f[0]) * bfloat16(f[2]);
       f[6] = std::sqrt(f[3]) + std::abs(std::complex<float>(3, f[3] / 4));
       std::memcpy(&table[1], f + 6, sizeof(float));
       Pair given = k.get_specialization_constant<pair>();
       f[7] = given.small + given.large;
     });
   }).wait();
  float back[4];
  q.copy(table, back).wait();
  std::printf("types %.1f %.1f %.1f %.2f %.1f\n", f[4], f[5], back[1], f[7], back[0]);
  free(f, q);
}
