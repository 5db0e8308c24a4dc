// Reads CBOR item by item. A tree of values would cost memory and stack that the file chooses.
#pragma once

#include <cstdint>
#include <string_view>

#include "os/error.hpp"

namespace jobmeter {

/// A frame that is intact, and holds more than any jobmeter writes. The message says what.
struct PastLimit : Error {
  using Error::Error;
};

/// Each function takes the next item, and throws Error if that is something else.
class CborReader {
 public:
  explicit CborReader(std::string_view bytes) : rest_(bytes) {}

  /// False, and takes nothing, if the next item is not null.
  bool take_null();

  bool boolean();
  std::int64_t integer();
  double number();
  std::string_view text();
  std::string_view bytes();

  // These take only the head, and return how many items or pairs follow.
  std::uint64_t array();
  std::uint64_t map();
  std::uint64_t dictionary();  ///< a map whose pairs are all kept, and so count as items

  void skip();

 private:
  enum Type : std::uint8_t { kPositive, kNegative, kBytes, kText, kArray, kMap, kTag, kSimple };

  Type next_type() const;
  std::uint64_t take_head(Type expected);
  std::string_view take(std::uint64_t size);
  std::uint64_t count_items(std::uint64_t count);

  std::string_view rest_;
  std::uint64_t items_ = 0;
};

}  // namespace jobmeter
