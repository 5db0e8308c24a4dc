#include "recorder/clock_map.hpp"

#include <gtest/gtest.h>

namespace jobmeter::recorder {
namespace {

constexpr std::uint64_t kStart = 1'000'000'000'000;

/// Two ticks a nanosecond, for one second.
ClockMap steady_map() {
  ClockMap map({kStart, 0});
  map.advance({kStart + 2 * kSecond, kSecond});
  return map;
}

TEST(ClockMap, EachPieceHasItsOwnRate) {
  ClockMap map = steady_map();
  EXPECT_EQ(map.to_ns(kStart + kSecond), kSecond / 2);
  map.advance({kStart + 4 * kSecond, 2 * kSecond + 400'000});
  EXPECT_NEAR(static_cast<double>(map.to_ns(kStart + 3 * kSecond).value_or(0)), 1'500'200'000, 1);
}

TEST(ClockMap, AnEventThatIsPublishedLateKeepsItsTime) {
  ClockMap map = steady_map();
  map.advance({kStart + 4 * kSecond, 2 * kSecond});
  EXPECT_EQ(map.to_ns(kStart + kSecond), kSecond / 2);
}

TEST(ClockMap, TimesThatCannotBeAreRefused) {
  EXPECT_EQ(steady_map().to_ns(5), std::nullopt);
  EXPECT_EQ(steady_map().to_ns(kStart + 9 * kSecond), std::nullopt);
}

TEST(ClockMap, AJumpOfTheCounterChangesNoDuration) {
  for (const std::uint64_t resumed : {std::uint64_t{1000}, 50 * kStart}) {
    ClockMap map = steady_map();
    map.advance({resumed + 100 * kMillisecond, kSecond + 100 * kMillisecond});
    EXPECT_EQ(map.to_ns(kStart + 2 * kSecond + 20 * kMillisecond), kSecond + 10 * kMillisecond);
    EXPECT_EQ(map.to_ns(resumed + 60 * kMillisecond), kSecond + 80 * kMillisecond);
    map.advance({resumed + 300 * kMillisecond, kSecond + 200 * kMillisecond});
    EXPECT_EQ(map.to_ns(resumed + 200 * kMillisecond), kSecond + 150 * kMillisecond);
  }
}

}  // namespace
}  // namespace jobmeter::recorder
