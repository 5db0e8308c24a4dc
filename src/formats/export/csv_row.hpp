// One row of RFC 4180 CSV, built cell by cell. What is missing is an empty cell without quotes.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>

#include "analysis/summary.hpp"
#include "formats/export/spelling.hpp"
#include "formats/formula_guard.hpp"
#include "os/output_file.hpp"

namespace jobmeter::formats {

class CsvRow {
 public:
  CsvRow& text(std::string_view text) {
    // Where the locale's separator is a semicolon or a tab, a spreadsheet would start a new cell,
    // and so a formula, after a bare one. Many readers trim bare cells.
    const auto is_special = [](char c) {
      return c == '"' || c == ',' || c == ';' || static_cast<unsigned char>(c) < ' ';
    };
    const bool quoted = text.empty() || text.front() == ' ' || text.back() == ' ' ||
                        std::ranges::any_of(text, is_special);
    if (quoted) line_ += '"';
    if (needs_guard(text)) line_ += '\'';
    if (!quoted) return word(text);
    for (const char c : text) line_.append(c == '"' ? 2 : 1, c);
    return word("\"");
  }

  /// For text that counts as missing when it is empty.
  CsvRow& text_if_any(std::string_view value) { return value.empty() ? word("") : text(value); }

  /// As a JSON object.
  CsvRow& labels(const Labels& labels) {
    return labels.empty() ? word("") : text(json_object(labels));
  }

  /// Text of the program's own, which needs neither quotes nor a guard.
  CsvRow& word(std::string_view word) {
    line_ += word;
    return end_cell();
  }

  CsvRow& flag(std::optional<bool> value) { return word(!value ? "" : *value ? "true" : "false"); }

  CsvRow& integer(Count value) {
    if (value) append_integer(line_, *value);
    return end_cell();
  }

  CsvRow& seconds(Count ns) {
    if (ns) append_fixed(line_, *ns, 9);
    return end_cell();
  }

  CsvRow& number(Figure value) {
    if (value && std::isfinite(*value)) append_number(line_, *value);
    return end_cell();
  }

  /// Cells that many rows share are spelt once.
  CsvRow& cells(const CsvRow& shared) {
    line_ += shared.line_;
    return *this;
  }

  /// Leaves the row empty for the next.
  void write_to(os::OutputFile& file) {
    line_.back() = '\n';
    file.write(line_);
    line_.clear();
  }

 private:
  CsvRow& end_cell() {
    line_ += ',';
    return *this;
  }

  std::string line_;
};

}  // namespace jobmeter::formats
