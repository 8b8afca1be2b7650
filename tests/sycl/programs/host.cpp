// What a host does with USM, rightly and wrongly: one case for each argv[1].
#include <cstdio>
#include <string>
#include <sycl/sycl.hpp>
using namespace sycl;

int main(int, char **v) {
  std::string c = v[1];
  queue q;
  int *d = malloc_device<int>(4, q), *s = malloc_shared<int>(4, q);
  auto copy = [&](queue &on, int *from, int *to) {
    return on.parallel_for(range(4), [=](id<1> i) { to[i] = from[i] + 1; });
  };
  try {
    if (c == "host-task") {
      q.submit([&](handler &h) { h.host_task([=] { std::fill(d, d + 4, 0); }); }).wait();
      copy(q, d, s).wait();
      std::printf("host-task %d\n", s[3]);
    }
    if (c == "unwritten")
      copy(q, d, s).wait();
    if (c == "bad-free")
      free(d + 1, q);
    if (c == "double-free")
      free(s, q);
    if (c == "other-context") {
      queue other{context(q.get_device()), q.get_device()};
      copy(other, s, malloc_shared<int>(4, other)).wait();
    }
    if (c == "no-wait") {
      copy(q, nullptr, s);
      return 0;
    }
    if (c != "leak")
      free(d, q);
    free(s, q);
  } catch (exception &) {
  }
}
