// A file or a pipe, plain or gzipped, that is read once from its start to its end.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

struct gzFile_s;

namespace jobmeter::importing {

inline constexpr std::size_t kLongestLineBytes = 1 << 20;

class Input {
 public:
  /// "-" is standard input. A byte order mark is skipped.
  explicit Input(const std::filesystem::path& path);

  const std::string& name() const { return name_; }

  bool at_end() { return at_ == end_ && !refill(); }
  char front() const { return *at_; }
  void skip(std::size_t bytes) { at_ += bytes; }

  /// The next bytes, which stay unread; at first, the first mebibyte. Empty at the end.
  std::string_view peek() { return at_end() ? std::string_view() : std::string_view(at_, end_); }

  /// Without its ending. False at the end.
  bool read_line(std::string& text);

  /// Whether the file ended inside the line that was read last.
  bool ended_in_line() const { return ended_in_line_; }

  /// The line that the next byte is on.
  std::int64_t line();

  /// Refuses the file if more than 16 MiB are read before the next call.
  void note_progress() { refills_without_progress_ = 0; }

  /// Throws Error with "FILE:LINE: " before the message.
  [[noreturn]] void fail(std::string_view message) { fail_at(line(), message); }
  [[noreturn]] void fail_at(std::int64_t line, std::string_view message) const;

 private:
  bool refill();

  std::string name_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::unique_ptr<char[]> buffer_;
  const char* at_ = nullptr;
  const char* end_ = nullptr;
  const char* counted_ = nullptr;
  std::int64_t line_ = 1;  ///< at counted_
  int refills_without_progress_ = 0;
  bool ended_in_line_ = false;
};

/// A value as a message shows it: in quotes, and not too long.
std::string cited(std::string_view text);

}  // namespace jobmeter::importing
