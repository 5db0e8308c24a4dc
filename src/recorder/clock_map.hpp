// Maps a client's ticks to the monotonic clock, piece by piece: each drain takes a new pair of
// readings, and its events lie between that pair and the one before.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

#include "protocol/arena.hpp"

namespace jobmeter::recorder {

struct ClockPair {
  std::uint64_t ticks = 0;
  std::int64_t ns = 0;

  static ClockPair read(bool cycle_counter) {
    if (!cycle_counter) {
      const std::int64_t now = os::monotonic_ns();
      return {static_cast<std::uint64_t>(now), now};
    }
    // The narrowest of a few tries, since any one of them may be interrupted.
    ClockPair best;
    std::uint64_t narrowest = ~std::uint64_t{0};
    for (int attempt = 0; attempt < 3; ++attempt) {
      const std::uint64_t before = os::cycles();
      const std::int64_t now = os::monotonic_ns();
      const std::uint64_t width = os::cycles() - before;
      if (width <= narrowest) best = {before + width / 2, now};
      narrowest = std::min(narrowest, width);
    }
    return best;
  }
};

class ClockMap {
 public:
  /// The ticks from one pair to the next.
  struct Piece {
    bool holds(std::uint64_t ticks) const { return ticks - start.ticks < length; }
    std::int64_t to_ns(std::uint64_t ticks) const {
      return start.ns +
             static_cast<std::int64_t>(
                 static_cast<double>(static_cast<std::int64_t>(ticks - start.ticks)) * rate);
    }

    ClockPair start;
    std::uint64_t length;
    double rate;
  };

  explicit ClockMap(ClockPair first)
      : first_ns_(first.ns), anchor_(first), previous_(first), current_(first) {}

  void advance(ClockPair pair) {
    previous_ = current_;
    current_ = pair;
    const auto elapsed = static_cast<double>(current_.ns - previous_.ns);
    const double ticks = between(previous_.ticks, current_.ticks);
    // A suspend or a migration moves the counter and not the clock.
    const double tolerance = std::max<double>(kMillisecond, elapsed / 100);
    jumped_ =
        ticks < 0 || (steady_rate_ > 0 && std::abs(ticks * steady_rate_ - elapsed) > tolerance);
    if (jumped_) anchor_ = current_;
    if (current_.ns - anchor_.ns >= kMillisecond) {
      steady_rate_ =
          static_cast<double>(current_.ns - anchor_.ns) / between(anchor_.ticks, current_.ticks);
    }
    span_ = jumped_ ? 0 : current_.ticks - previous_.ticks;
    rate_ = span_ > 0 ? elapsed / ticks : 0;
  }

  /// Nothing for a time at which the client cannot have marked.
  std::optional<std::int64_t> to_ns(std::uint64_t ticks) const {
    return piece().holds(ticks) ? piece().to_ns(ticks) : outside_piece(ticks);
  }

  Piece piece() const { return {previous_, span_, rate_}; }

 private:
  static double between(std::uint64_t from, std::uint64_t to) {
    return static_cast<double>(static_cast<std::int64_t>(to - from));
  }

  /// A thread can be held up between reading the clock and publishing its event.
  std::optional<std::int64_t> outside_piece(std::uint64_t ticks) const {
    const double rate = steady_rate_ > 0 ? steady_rate_ : rate_;
    for (const ClockPair& pair : {previous_, current_}) {
      const double ns = static_cast<double>(pair.ns) + between(pair.ticks, ticks) * rate;
      const auto earliest =
          static_cast<double>((jumped_ ? previous_.ns - kSecond : first_ns_) - kMillisecond);
      if (ns >= earliest && ns <= static_cast<double>(current_.ns + kMillisecond)) {
        return std::clamp(static_cast<std::int64_t>(ns), first_ns_, current_.ns);
      }
    }
    return jumped_ ? std::optional(current_.ns) : std::nullopt;
  }

  std::int64_t first_ns_;
  ClockPair anchor_, previous_, current_;
  std::uint64_t span_ = 0;
  double rate_ = 0;         ///< ns a tick, in this piece
  double steady_rate_ = 0;  ///< and since the last jump
  bool jumped_ = false;
};

}  // namespace jobmeter::recorder
