#include "formats/import/input.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>

#include "os/error.hpp"

namespace jobmeter::importing {
namespace {

constexpr unsigned kBufferBytes = 1 << 20;
constexpr int kLongestValueMib = 16;
constexpr std::int64_t kMostExpansion = 200;  // traces reach 30
constexpr std::int64_t kHarmlessBytes = 32 << 20;

gzFile open_stream(const std::filesystem::path& path) {
  return path == "-" ? gzdopen(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "rb")
                     : gzopen(path.c_str(), "rbe");
}

}  // namespace

Input::Input(const std::filesystem::path& path)
    : name_(path == "-" ? "(standard input)" : path.string()), file_(open_stream(path), gzclose) {
  if (!file_) {
    throw Error(fmt::format("cannot open {}: {}; check its name and permissions", name_,
                            std::strerror(errno)));
  }
  buffer_ = std::make_unique_for_overwrite<char[]>(kBufferBytes);
  gzbuffer(file_.get(), 1 << 17);
  if (peek().starts_with("\xef\xbb\xbf")) skip(3);
}

bool Input::refill() {
  line();
  if (++refills_without_progress_ > kLongestValueMib + 1)
    fail(fmt::format("a value is longer than {} MiB; look for an open quote", kLongestValueMib));
  const int size = gzread(file_.get(), buffer_.get(), kBufferBytes);
  const int cause = errno;
  counted_ = at_ = buffer_.get();
  end_ = at_ + std::max(size, 0);
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (const std::int64_t packed = gzoffset(file_.get());
      packed >= 0 && gztell(file_.get()) > kHarmlessBytes + kMostExpansion * packed) {
    fail(fmt::format("the gzip data expands over {} times; if that is right, unpack it first",
                     kMostExpansion));
  }
  if (status == Z_OK) return size > 0;
  at_ = end_;
  if (status == Z_ERRNO) fail(fmt::format("cannot read: {}; check the disk", std::strerror(cause)));
  fail(fmt::format("the gzip data is {}; copy the file again",
                   status == Z_BUF_ERROR ? "cut short" : "damaged"));
}

bool Input::read_line(std::string& text) {
  text.clear();
  note_progress();
  if (at_end()) return false;
  while (!at_end()) {
    const char* const stop = std::find_if(at_, end_, [](char c) { return c == '\n' || c == '\r'; });
    text.append(at_, stop);
    if (text.size() > kLongestLineBytes) fail("the line is longer than 1 MiB; shorten it");
    at_ = stop;
    if (at_ == end_) continue;
    if (*at_++ != '\r') return true;
    if (!at_end() && *at_ == '\n') {
      ++at_;
    } else {
      ++line_;
    }
    return true;
  }
  ended_in_line_ = true;
  return true;
}

std::int64_t Input::line() {
  line_ += std::count(counted_, at_, '\n');
  counted_ = at_;
  return line_;
}

void Input::fail_at(std::int64_t line, std::string_view message) const {
  throw Error(fmt::format("{}:{}: {}", name_, line, message));
}

std::string cited(std::string_view text) {
  constexpr std::size_t kLongest = 48;
  std::string shown(text.substr(0, kLongest));
  std::ranges::replace(shown, '\0', ' ');  // it would end the message
  return fmt::format("\"{}{}\"", shown, text.size() > kLongest ? "..." : "");
}

}  // namespace jobmeter::importing
