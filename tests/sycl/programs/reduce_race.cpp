// The rule for sycl::reduction's own fault hides none of its user's.
#include <sycl/sycl.hpp>
using namespace sycl;

int main() {
  queue q;
  int *s = malloc_shared<int>(2, q);
  s[0] = s[1] = 0;
  q.parallel_for(range(1000), reduction(s, plus<>()), [=](id<1> i, auto &r) {
     if (i % 16 == 0)
       r += s[1]++; // fault
   }).wait();
}
