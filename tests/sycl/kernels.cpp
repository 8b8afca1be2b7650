// The source of the modules beside it. `python -m tools.sycl modules` rebuilds them.
#include <cassert>
#include <sycl/sycl.hpp>
namespace X = sycl::ext::oneapi::experimental;

X::device_global<int, decltype(X::properties(X::device_image_scope))> counter;

namespace demo {
class Asserts;
class Counts;
class Overruns;
class Sums;
class SumsAndRaces;
}

void kernels(sycl::queue &q, int *p, int *sum, sycl::nd_range<1> range) {
  using item = sycl::nd_item<1>;
  q.parallel_for<demo::Asserts>(range, [=](item it) {
    int i = it.get_global_id(0);
    assert(p[i] != 5);
    assert(p[i] < 7);
    p[i] += 1;
  });
  q.single_task<demo::Counts>([=] { *p = counter.get()++; });
  q.parallel_for<demo::Overruns>(range, [=](item it) {
    sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device> next(
        p[it.get_global_id(0) + 1]);
    next.fetch_add(2);
  });
#ifndef SMALL // their debug information alone takes megabytes
  auto add = sycl::reduction(sum, sycl::plus<>());
  auto all = range.get_global_range();
  q.parallel_for<demo::Sums>(all, add, [=](sycl::id<1> i, auto &r) { r += p[i]; });
  q.parallel_for<demo::SumsAndRaces>(all, add, [=](sycl::id<1> i, auto &r) {
    if (i % 16 == 0)
      r += p[0]++;
  });
#endif
}
