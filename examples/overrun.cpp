// Wrong on purpose: the last work-item writes past the end. See docs/check-an-application.md.
#include <sycl/sycl.hpp>

int main() {
  sycl::queue queue;
  int *out = sycl::malloc_shared<int>(64, queue);
  queue.parallel_for(64, [=](sycl::id<1> i) {
    out[i + 1] = 1;
  }).wait();
  sycl::free(out, queue);
}
