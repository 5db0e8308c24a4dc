// An OSU test prints a title, notes, a header that names each column with its unit, and a row as
// soon as each message size is done.
#include <fmt/core.h>

#include <algorithm>

#include "formats/import/benchmark_log.hpp"
#include "formats/import/input.hpp"
#include "os/libc/clock.hpp"
#include "os/text.hpp"

namespace jobmeter::importing {
namespace {

bool has_unit(std::string_view column) {
  const std::string lower = lower_case(column);
  return lower.ends_with("s)") || lower.ends_with("/s");
}

/// Names have spaces in them, and a long one has just one space before it. So a name also ends with
/// its unit. Empty unless the line is a header.
std::vector<std::string> osu_columns(std::string_view line) {
  if (line.starts_with('#')) line.remove_prefix(1);
  std::vector<std::string> columns;
  for (bool open = false; !trim(line).empty();) {
    const std::string_view word = take_word(line);
    if (!columns.empty() && (open || word.starts_with('('))) {
      columns.back().append(" ").append(word);
    } else {
      columns.emplace_back(word);
    }
    const std::string lower = lower_case(word);
    open = !line.starts_with("  ") && !line.starts_with('\t') && !word.ends_with(')') &&
           !has_unit(word) && lower != "size" && lower != "iterations" && lower != "validation";
  }
  if (std::ranges::none_of(columns, has_unit)) columns.clear();
  return columns;
}

bool is_size_column(std::string_view column) { return lower_case(column).starts_with("size"); }

}  // namespace

bool OsuLog::is_title(std::string_view line) {
  return line.starts_with("# OSU ") && line.find(" Test") != std::string_view::npos;
}

bool OsuLog::may_be_cut_short(std::string_view line) const {
  const std::string_view last = line.substr(line.find_last_of(" \t") + 1);
  return !columns_.empty() && has_unit(columns_.back()) && parse_number(last) &&
         figure_in(take_word(line));
}

std::string OsuLog::read(std::string_view line, SeenAt seen_ns,
                         std::vector<BenchmarkResult>& results) {
  constexpr std::string_view kDatatype = "# Datatype:";
  if (is_title(line)) {
    *this = {};
    title_ = line.substr(2);
  } else if (title_.empty()) {
    return "";
  } else if (line.starts_with(kDatatype)) {
    line.remove_prefix(kDatatype.size());
    datatype_ = trim(take_until(line, '.'));
  } else if (line.starts_with('#') || line.starts_with("Overall")) {
    std::vector<std::string> columns = osu_columns(line);
    // Once a table has begun, a job script's comment is no header.
    if (columns.empty() || (table_ && !is_size_column(columns[0]))) return "";
    columns_ = std::move(columns);
    header_seen_ns_ = seen_ns;
    table_.reset();
  } else if (table_ && line.find("VALIDATION ERROR") != std::string_view::npos) {
    results[*table_].passed = false;
    results[*table_].failure = "its data failed validation";
  } else if (!columns_.empty()) {
    return read_row(line, seen_ns, results);
  }
  return "";
}

std::string OsuLog::read_row(std::string_view line, SeenAt seen_ns,
                             std::vector<BenchmarkResult>& results) {
  const bool sized = is_size_column(columns_[0]);
  std::string_view rest = line;
  const std::string_view first = take_word(rest);
  if (sized ? parse_number(first) < 0 : !figure_in(first) || table_.has_value()) return "";
  // Sizes rise, so these numbers are of whatever ran next.
  if (sized && table_ && figure_in(first) <= results[*table_].rows.back().values[0]) return "";
  BenchmarkRow row{.end_wall_ns = seen_ns};
  std::optional<bool> valid;
  bool readable = true;
  for (rest = line; !trim(rest).empty();) {
    const std::string word = lower_case(take_word(rest));
    const bool is_verdict = word == "pass" || word == "fail";
    if (is_verdict) valid = word == "pass";
    readable &= row.values.emplace_back(figure_in(word)) || is_verdict || word.ends_with("nan") ||
                word.ends_with("inf");
  }
  if (!readable || row.values.size() != columns_.size())
    return fmt::format("{} does not fit the table's header, and is left out", cited(line));
  if (!table_) {
    table_ = results.size();
    const bool names_type = ++table_count_ > 1 && !datatype_.empty();
    results.push_back({.suite = "osu",
                       .name = names_type ? fmt::format("{}, {}", title_, datatype_) : title_,
                       .columns = columns_});
  }
  BenchmarkResult& result = results[*table_];
  result.rows.push_back(std::move(row));
  if (valid) result.passed = *valid && result.passed.value_or(true);
  if (valid == false && result.failure.empty())
    result.failure = fmt::format("its data failed validation at size {}", first);
  if (seen_ns && header_seen_ns_) {
    result.end_wall_ns = seen_ns;
    result.duration_s = to_seconds(*seen_ns - *header_seen_ns_);
  }
  return "";
}

}  // namespace jobmeter::importing
