#include <bit>
#include <limits>

#include "recording/column.hpp"
#include "target.hpp"

namespace jobmeter::fuzz {
namespace {

enum CborType : std::uint8_t { whole, negative, byte_string, text_string, simple = 7 };

/// A head, with the bytes of a string. The items of a list or a map are tokens of their own.
struct CborToken {
  std::size_t start, content, end;
  std::uint8_t type;
  std::uint64_t value;
};

std::vector<CborToken> cbor_values(std::string_view cbor) {
  std::vector<CborToken> tokens;
  for (std::size_t at = 0; at < cbor.size();) {
    const auto head = static_cast<std::uint8_t>(cbor[at]);
    CborToken token{.start = at++, .type = static_cast<std::uint8_t>(head >> 5)};
    const unsigned low = head & 31U;
    token.value = low < 24 ? low : 0;
    for (int left = low < 24 ? 0 : 1 << (low - 24); left > 0 && at < cbor.size(); --left)
      token.value = token.value << 8 | static_cast<std::uint8_t>(cbor[at++]);
    token.content = at;
    if (token.type == byte_string || token.type == text_string)
      at += std::min<std::size_t>(token.value, cbor.size() - at);
    token.end = at;
    if (token.type <= text_string || token.type == simple) tokens.push_back(token);
  }
  return tokens;
}

std::string cbor_head(std::uint8_t type, std::uint64_t value) {
  std::string head(1, static_cast<char>(type << 5 | 27));
  for (int shift = 56; shift >= 0; shift -= 8) head += static_cast<char>(value >> shift);
  return head;
}

/// One that is small, near the old one, or near a power of two.
std::uint64_t other_number(std::uint64_t old, Mutation& mutation) {
  const std::uint64_t power = std::uint64_t{1} << mutation.below(64);
  const std::uint64_t choices[] = {mutation.below(16),
                                   old + power,
                                   old - power,
                                   old + mutation.below(33) - 16,
                                   power - 1,
                                   mutation.random() % power,
                                   ~mutation.below(2) >> mutation.below(3)};
  return choices[mutation.below(std::size(choices))];
}

std::string change_varint(std::string bytes, Mutation& mutation) {
  std::vector<std::uint64_t> numbers;
  const Column column{std::move(bytes)};
  for (VarintReader reader(column); !reader.done();) numbers.push_back(reader.next());
  if (numbers.empty()) numbers.push_back(0);
  std::uint64_t& chosen = numbers[mutation.below(numbers.size())];
  chosen = other_number(chosen, mutation);
  std::string packed;
  for (char varint[kLongestVarint]; const std::uint64_t number : numbers)
    packed.append(varint, put_varint(varint, number));
  return packed;
}

std::string other_value(const CborToken& token, std::string content, Mutation& mutation) {
  if (token.type == byte_string || token.type == text_string) {
    content = token.type == byte_string && mutation.below(2) == 0
                  ? change_varint(std::move(content), mutation)
                  : mutation.change(std::move(content));
    return cbor_head(token.type, content.size()) + content;
  }
  if (mutation.below(8) == 0)
    return {static_cast<char>(0xf4 + mutation.below(3))};  // false to null
  if (token.type != simple || mutation.below(2) == 0)
    return cbor_head(mutation.below(4) == 0 ? negative : whole,
                     other_number(token.value, mutation));
  using Limits = std::numeric_limits<double>;
  constexpr double kReals[] = {0,
                               -1,
                               1e-9,
                               1e19,
                               Limits::max(),
                               Limits::denorm_min(),
                               Limits::infinity(),
                               Limits::quiet_NaN()};
  return cbor_head(simple, std::bit_cast<std::uint64_t>(kReals[mutation.below(std::size(kReals))]));
}

}  // namespace

std::string mutate_cbor(std::string_view cbor, Mutation& mutation) {
  const std::vector<CborToken> tokens = cbor_values(cbor);
  std::string changed(cbor);
  if (tokens.empty()) return changed;
  std::size_t chosen = mutation.below(tokens.size());
  // Most texts are keys, whose values are worth more.
  if (tokens[chosen].type == text_string && chosen + 1 < tokens.size()) ++chosen;
  const CborToken& token = tokens[chosen];
  return changed.replace(
      token.start, token.end - token.start,
      other_value(token, changed.substr(token.content, token.end - token.content), mutation));
}

std::string mutate_number(std::string_view text, Mutation& mutation) {
  constexpr std::string_view kReals[] = {"1e308",  "1e-320", "nan", "inf",
                                         "3.99e9", "9.9e8",  "1e-9"};
  std::string changed(text);
  const std::size_t digit = text.find_first_of("0123456789", mutation.below(text.size() + 1));
  if (digit == text.npos) return changed;
  const std::size_t start = text.find_last_not_of("0123456789.", digit) + 1;
  const std::string number = mutation.below(4) == 0
                                 ? std::string(kReals[mutation.below(std::size(kReals))])
                                 : std::to_string(other_number(0, mutation));
  return changed.replace(start, text.find_first_not_of("0123456789.", digit) - start,
                         (mutation.below(4) == 0 ? "-" : "") + number);
}

}  // namespace jobmeter::fuzz
