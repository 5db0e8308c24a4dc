#include "sensors/counter.hpp"

#include <gtest/gtest.h>

#include <vector>

#include "sensors/cpu_times.hpp"

namespace jobmeter::sensors {
namespace {

constexpr std::int64_t kRange = 262'143'328'850;

/// From the first reading to the last, with a second between each two.
std::int64_t energy_uj(std::optional<std::int64_t> range,
                       const std::vector<std::int64_t>& readings) {
  WrappingEnergy counter(range);
  std::int64_t last = 0;
  for (std::int64_t time = 0; const std::int64_t raw : readings)
    last = counter.update(raw, time += kSecond).value_or(last);
  return last - readings.front();
}

TEST(WrappingEnergy, FoldsAWrapByTheZonesOwnRange) {
  EXPECT_EQ(energy_uj(kRange, {262'143'000'000, 1'000'000}), 1'328'850);
  EXPECT_EQ(energy_uj(262'144'000'000, {262'000'000'000, 262'100'000'000, 56'000'000}),
            200'000'000);
  EXPECT_EQ(energy_uj(65'712'999'613, {65'712'000'000, 500'000}), 1'499'613);
}

TEST(WrappingEnergy, AFailedReadThatShowsAsZeroIsNoWrap) {
  EXPECT_EQ(energy_uj(kRange, {1'000'000, 0, 3'000'000}), 2'000'000);
}

TEST(WrappingEnergy, FollowsManyWraps) {
  std::vector<std::int64_t> readings;
  for (std::int64_t second = 0; second <= 2000; ++second)
    readings.push_back(second * 300'000'000 % kRange);
  EXPECT_EQ(energy_uj(kRange, readings), 600'000'000'000);
}

TEST(WrappingEnergy, FallsWhereTheAmountIsUnknown) {
  EXPECT_LT(energy_uj(std::nullopt, {4'000'000'000, 10'000}), 0);
  EXPECT_LT(energy_uj(kRange, {4'000'000'000, 10'000}), 0) << "a reset is no wrap";

  WrappingEnergy counter(kRange);
  counter.update(0, 0);
  const auto before = counter.update(300'000'000, kSecond);
  EXPECT_LT(counter.update(400'000'000, 2000 * kSecond), before) << "it wrapped unseen";
}

TEST(CpuTimes, HoldsASmallFallAndFollowsAReset) {
  CpuTimes times;
  times.update("1 0 0 900 548282");
  times.update("1 0 0 10 548281");
  EXPECT_EQ(times.ticks(CpuTimes::iowait), 548282);
  EXPECT_EQ(times.ticks(CpuTimes::idle), 10);
}

}  // namespace
}  // namespace jobmeter::sensors
