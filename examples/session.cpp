// A program that records part of itself, with no `jobmeter run` around it.
//
//   ./session && jobmeter report sort.jobmeter
#include <jobmeter/jobmeter.hpp>

#include <algorithm>
#include <cstdio>
#include <random>
#include <vector>

int main() try {
  std::vector<std::mt19937::result_type> numbers(2'000'000);
  jobmeter::Session session("sort.jobmeter", {{"interval", "20ms"}, {"force", "true"}});
  {
    JOBMETER_PHASE("fill");
    std::generate(numbers.begin(), numbers.end(), std::mt19937());
  }
  {
    JOBMETER_PHASE("sort");
    std::sort(numbers.begin(), numbers.end());
    jobmeter::count("numbers", numbers.size());
  }
  session.stop();
  std::printf("recorded in %s\n", session.path().c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
