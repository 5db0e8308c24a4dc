// HPL prints a solve's row as soon as it has ended, then two dates in whole seconds, and later the
// residual. The older HPL in hpcc prints no dates, but hpcc gives the time between its sections.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "formats/import/benchmark_log.hpp"
#include "formats/import/input.hpp"
#include "formats/import/timestamp.hpp"
#include "os/libc/clock.hpp"
#include "os/text.hpp"

namespace jobmeter::importing {
namespace {

/// A time is printed to 0.01 s.
constexpr std::int64_t kHplRoundingNs = 5 * kMillisecond;

std::vector<std::string> lower_words(std::string_view line) {
  std::vector<std::string> words;
  while (!trim(line).empty()) words.push_back(lower_case(take_word(line)));
  return words;
}

/// As ctime() writes it: "Tue Sep 15 09:55:20 2020".
std::optional<std::int64_t> parse_ctime(std::string_view text, std::int64_t previous_ns) {
  const std::vector<std::string> words = lower_words(text);
  if (words.size() != 5) return std::nullopt;
  return parse_timestamp(fmt::format("{} {} {} {}", words[2], words[1], words[4], words[3]),
                         previous_ns);
}

std::int64_t solve_ns(const BenchmarkResult& result) {
  return std::llround(result.duration_s.value_or(0) * kSecond);
}

void end_between(std::int64_t earliest_ns, std::int64_t latest_ns, BenchmarkResult& result) {
  if (result.end_wall_ns || latest_ns < earliest_ns - 2 * kHplRoundingNs) return;
  result.end_wall_ns = earliest_ns + (latest_ns - earliest_ns) / 2;
  result.end_error_ns = (latest_ns - earliest_ns) / 2 + kHplRoundingNs;
}

/// HPL 1 has three such lines, and all must pass.
void read_residual(std::string_view line, BenchmarkResult& result) {
  const bool passed = line.ends_with("PASSED");
  if (!passed && !line.ends_with("FAILED")) return;
  line.remove_prefix(line.rfind('=') + 1);
  const std::string_view residual = take_word(line);
  result.residual = std::max(result.residual, figure_in(residual));
  result.passed = passed && result.passed.value_or(true);
  if (!passed) result.failure = fmt::format("the residual check failed, with {}", residual);
}

}  // namespace

bool HplLog::is_header(std::string_view line) {
  if (!line.starts_with("T/V")) return false;
  const std::vector<std::string> words = lower_words(line);
  return std::ranges::count(words, "n") > 0 && std::ranges::count(words, "gflops") > 0;
}

std::string HplLog::read(std::string_view line, SeenAt seen_ns,
                         std::vector<BenchmarkResult>& results) {
  constexpr std::string_view kStart = "HPL_pdgesv() start time", kEnd = "HPL_pdgesv() end time",
                             kNow = "Current time (";
  if (is_header(line)) {
    columns_ = lower_words(line);
    header_seen_ns_ = seen_ns;
    last_.reset();
  } else if (line.starts_with("HPLinpack ")) {
    before_solve_ns_ = seen_ns;
  } else if (line.starts_with("End of Tests")) {
    columns_.clear();
    last_.reset();
  } else if (line.starts_with(kNow)) {
    line.remove_prefix(kNow.size());
    const auto now_ns = parse_timestamp(take_until(line, ')'), 0);
    if (now_ns) place_in_section(*now_ns + kSecond, results);
    section_start_ns_ = now_ns;
    section_.clear();
  } else if (line.starts_with('W') && !columns_.empty()) {
    return read_row(line, seen_ns, results);
  } else if (!last_) {
    return "";
  } else if (line.starts_with(kStart)) {
    start_ns_ = parse_ctime(line.substr(kStart.size()), 0);
  } else if (line.starts_with(kEnd)) {
    place_by_own_stamps(line.substr(kEnd.size()), results[*last_]);
  } else if (line.starts_with("||Ax-b||")) {
    read_residual(line, results[*last_]);
  } else if (line.find("Error code returned by solve") != std::string_view::npos) {
    results[*last_].passed = false;
    results[*last_].failure = "the solve returned an error code";
  }
  return "";
}

std::string HplLog::read_row(std::string_view line, SeenAt seen_ns,
                             std::vector<BenchmarkResult>& results) {
  const std::vector<std::string> words = lower_words(line);
  // Such a line as "WARNING: ..." is a launcher's. A variant has the depth's digit in it.
  if (words.size() < 2 || words[0].find_first_of("0123456789") == std::string::npos ||
      !figure_in(words[1]))
    return "";
  const auto cell = [&](std::string_view column) {
    const auto index =
        static_cast<std::size_t>(std::ranges::find(columns_, column) - columns_.begin());
    return index < std::min(words.size(), columns_.size()) ? std::string_view(words[index]) : "";
  };
  std::string_view rest = line;
  BenchmarkResult result{.suite = "hpl",
                         .name = fmt::format("HPL {}", take_word(rest)),
                         .size = parse_number(cell("n")),
                         .block_size = parse_number(cell("nb")),
                         .grid_rows = parse_number(cell("p")),
                         .grid_columns = parse_number(cell("q")),
                         .gflops = figure_in(cell("gflops")),
                         .duration_s = figure_in(cell("time"))};
  last_.reset();
  start_ns_.reset();
  // Without its exponent, a rate that was cut short would still be a number.
  const std::string_view rate = cell("gflops");
  const std::size_t exponent = rate.find('e');
  const bool cut_short = exponent != rate.npos ? rate.size() < exponent + 4 : result.gflops < 10;
  if (!result.size || result.gflops < 0 || cut_short || result.duration_s < 0 ||
      result.duration_s > 1e8)
    return fmt::format("the result {} is damaged or cut short, and is left out", cited(line));
  // The header comes first, and is printed after the solve too.
  const SeenAt header_ns = std::exchange(header_seen_ns_, std::nullopt);
  const std::int64_t half_ns = solve_ns(result) / 2;
  // A build that holds its output back prints the row and what came before the solve at once.
  if (seen_ns && *seen_ns - std::exchange(before_solve_ns_, seen_ns).value_or(0) >= half_ns) {
    result.end_wall_ns = *seen_ns - header_ns.value_or(0) < half_ns ? header_ns : seen_ns;
    result.end_error_ns = kHplRoundingNs;
  }
  last_ = results.size();
  section_.push_back(results.size());
  results.push_back(std::move(result));
  return "";
}

void HplLog::place_by_own_stamps(std::string_view date, BenchmarkResult& result) {
  if (!start_ns_) return;
  const std::optional<std::int64_t> end_ns = parse_ctime(date, *start_ns_);
  if (!end_ns) return;
  // Each date is up to a second early, and the solve's length narrows that down.
  const std::int64_t earliest_ns = *start_ns_ + solve_ns(result);
  if (earliest_ns + kSecond < *end_ns) return end_between(earliest_ns, *end_ns + kSecond, result);
  end_between(std::max(earliest_ns, *end_ns), std::min(earliest_ns, *end_ns) + kSecond, result);
}

void HplLog::place_in_section(std::int64_t end_ns, std::vector<BenchmarkResult>& results) {
  if (!section_start_ns_) return;
  std::int64_t spare_ns = end_ns - *section_start_ns_;
  for (const std::size_t index : section_) {
    spare_ns -= solve_ns(results[index]);
    if (spare_ns < -kSecond) return;
  }
  std::int64_t earliest_ns = *section_start_ns_;
  for (const std::size_t index : section_) {
    earliest_ns += solve_ns(results[index]);
    end_between(earliest_ns, earliest_ns + spare_ns, results[index]);
  }
}

}  // namespace jobmeter::importing
