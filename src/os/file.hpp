#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace jobmeter::os {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

/// Opens with O_CLOEXEC. On failure errno holds the cause.
Fd open_file(const std::filesystem::path& path, int flags);

/// Writes what it can, and returns the rest. If there is any, errno holds the cause.
std::string_view write_all(int fd, std::string_view bytes);

/// A small file that is read again and again, such as /proc/stat.
class PolledFile {
 public:
  /// Nothing is opened until the first read.
  explicit PolledFile(std::filesystem::path path = {}) : path_(std::move(path)) {}

  /// The content, valid until this thread next reads any file. On failure errno holds the cause.
  std::optional<std::string_view> read();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  Fd fd_;
};

/// A user's file, which may be a pipe. On failure errno holds the cause; past 1 MiB it is EFBIG.
std::optional<std::string> read_file(const std::filesystem::path& path);

/// A small file's content without the white space around it.
std::optional<std::string> read_text(const std::filesystem::path& path);

/// The names in a directory, sorted; none if it cannot be read.
std::vector<std::string> list_directory(const std::filesystem::path& path);

}  // namespace jobmeter::os
