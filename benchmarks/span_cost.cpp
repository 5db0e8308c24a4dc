// span_cost cost ROUNDS SPANS   prints, for each round, the ns of a span and of its floor
// span_cost flat RATE SPANS     marks that many spans of one phase, at RATE a second
// span_cost steps RATE SPANS    the same in steps of ten spans, nested four deep
#include <jobmeter/jobmeter.hpp>

#include <algorithm>
#include <cstdio>
#include <string>
#include <string_view>

#include "os/libc/clock.hpp"

namespace {

using namespace jobmeter;

template <typename Body>
double ns_each(long count, Body body) {
  const std::int64_t start = os::monotonic_ns();
  for (long i = 0; i < count; ++i) body();
  return static_cast<double>(os::monotonic_ns() - start) / static_cast<double>(count);
}

void span() { JOBMETER_PHASE("span"); }

void step() {
  const Step step;
  { JOBMETER_PHASE("load"); }
  {
    JOBMETER_PHASE("forward");
    for (int layer = 0; layer < 2; ++layer) {
      JOBMETER_PHASE("layer");
      JOBMETER_PHASE("attention");
    }
  }
  {
    JOBMETER_PHASE("backward");
    span();
  }
  JOBMETER_PHASE("optimizer");
}

void two_reads() {
  const std::uint64_t begin = os::cycles();
  const std::uint64_t end = os::cycles();
  asm volatile("" : : "r"(begin), "r"(end));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const long first = std::stol(argv[2]);
  const long second = std::stol(argv[3]);
  if (std::string_view(argv[1]) == "cost") {
    for (long round = 0; round < first; ++round) {
      const double floor_ns = ns_each(second, two_reads);
      std::printf("%f %f\n", ns_each(second, [] { span(); }), floor_ns);
    }
    return 0;
  }
  const bool in_steps = std::string_view(argv[1]) == "steps";
  const std::int64_t start = os::monotonic_ns();
  for (long marked = 0; marked < second;) {
    const long due = first / 1000 * ((os::monotonic_ns() - start) / kMillisecond + 1);
    for (; marked < std::min(due, second); marked += in_steps ? 10 : 1) in_steps ? step() : span();
  }
}
