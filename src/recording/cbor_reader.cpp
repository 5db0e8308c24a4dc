#include "recording/cbor_reader.hpp"

#include <bit>
#include <cmath>
#include <limits>

namespace jobmeter {
namespace {

constexpr std::uint64_t kMostItems = 1'000'000;

// The first bytes of simple values.
constexpr char kFalse = '\xf4', kTrue = '\xf5', kNull = '\xf6';
constexpr char kHalf = '\xf9', kSingle = '\xfa', kDouble = '\xfb';

[[noreturn]] void refuse_cbor() { throw Error("it is not a frame"); }

double from_half(std::uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<double>(bits & 1023);
  double size =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
  return bits >> 15 != 0 ? -size : size;
}

}  // namespace

CborReader::Type CborReader::next_type() const {
  if (rest_.empty()) refuse_cbor();
  return static_cast<Type>(static_cast<unsigned char>(rest_[0]) >> 5);
}

std::string_view CborReader::take(std::uint64_t size) {
  if (size > rest_.size()) refuse_cbor();
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

std::uint64_t CborReader::take_head(Type expected) {
  if (next_type() != expected) refuse_cbor();
  const unsigned low = static_cast<unsigned char>(take(1)[0]) & 31U;
  if (low < 24) return low;
  if (low > 27) refuse_cbor();  // such as an indefinite length
  std::uint64_t value = 0;
  for (const char byte : take(1U << (low - 24)))
    value = value << 8 | static_cast<unsigned char>(byte);
  return value;
}

std::uint64_t CborReader::count_items(std::uint64_t count) {
  if (count > rest_.size()) refuse_cbor();
  if ((items_ += count) > kMostItems) throw PastLimit("a million items in lists");
  return count;
}

bool CborReader::take_null() { return rest_.starts_with(kNull) && !take(1).empty(); }

bool CborReader::boolean() {
  const char byte = take(1)[0];
  if (byte != kFalse && byte != kTrue) refuse_cbor();
  return byte == kTrue;
}

std::int64_t CborReader::integer() {
  return static_cast<std::int64_t>(next_type() == kNegative ? ~take_head(kNegative)
                                                            : take_head(kPositive));
}

double CborReader::number() {
  if (next_type() != kSimple) return static_cast<double>(integer());
  const char first = rest_[0];
  const std::uint64_t bits = take_head(kSimple);
  switch (first) {
    case kHalf: return from_half(bits);
    case kSingle:
      return static_cast<double>(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
    case kDouble: return std::bit_cast<double>(bits);
    default: refuse_cbor();
  }
}

std::string_view CborReader::text() { return take(take_head(kText)); }
std::string_view CborReader::bytes() { return take(take_head(kBytes)); }
std::uint64_t CborReader::array() { return count_items(take_head(kArray)); }
std::uint64_t CborReader::map() { return take_head(kMap); }
std::uint64_t CborReader::dictionary() { return count_items(map()); }

void CborReader::skip() {
  for (std::uint64_t left = 1; left > 0; --left) {
    switch (const Type type = next_type()) {
      case kBytes:
      case kText: take(take_head(type)); break;
      case kArray: left += array(); break;
      case kMap: left += 2 * dictionary(); break;
      case kTag: ++left; [[fallthrough]];
      default: take_head(type);
    }
  }
}

}  // namespace jobmeter
