#pragma once

namespace jobmeter::formats {

/// Of a column in an exported table.
struct Heading {
  enum class Type { int64, float64, bool8, text };

  const char* name;
  Type type;
};

}  // namespace jobmeter::formats
