#include <gtest/gtest.h>

#include <cstdlib>

#include "os/libc/clock.hpp"
#include "os/process.hpp"

namespace jobmeter::os {
namespace {

TEST(ProcessStat, ANameMayHoldAnything) {
  const auto stat =
      parse_process_stat("12 (a) R 9\n(b) S 7 1 1 0 -1 64 10 20 30 40 5 6 7 8 20 0 3 0 99");
  ASSERT_TRUE(stat);
  EXPECT_EQ(stat->state, 'S');
  EXPECT_EQ(stat->parent, 7);
  EXPECT_TRUE(stat->forked_without_exec);
  EXPECT_EQ(stat->major_faults, 30);
  EXPECT_EQ(stat->reaped_system_ns, 80 * kMillisecond);
  EXPECT_EQ(stat->threads, 3);
  EXPECT_FALSE(parse_process_stat("12 (cut"));
}

TEST(ProcessStat, CapturedFiles) {
  const char* samples = std::getenv("JOBMETER_SAMPLES");
  if (samples == nullptr || !std::filesystem::exists(samples)) {
    ASSERT_EQ(std::getenv("CI"), nullptr) << "needs the captured samples; set JOBMETER_SAMPLES";
    GTEST_SKIP() << "needs the captured samples; set JOBMETER_SAMPLES";
  }
  const std::tuple<const char*, int, int> files[] = {
      {"pid_stat", 107, 461}, {"pid_stat_hack", 0, 0}, {"pid_stat_w_space_and_nl_in_comm", 0, 0}};
  for (const auto& [name, user_ticks, system_ticks] : files) {
    const auto stat =
        parse_process_stat(read_text(std::filesystem::path(samples) / "procfs/jc" / name));
    ASSERT_TRUE(stat) << name;
    EXPECT_EQ(stat->user_ns, kMillisecond * 10 * user_ticks) << name;
    EXPECT_EQ(stat->system_ns, kMillisecond * 10 * system_ticks) << name;
    EXPECT_EQ(stat->threads, 1) << name;
  }
}

}  // namespace
}  // namespace jobmeter::os
