#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "os/file.hpp"
#include "recording/model.hpp"

struct ZSTD_DCtx_s;

namespace jobmeter {

/// Reads a shard's frames in order, holding one at a time.
class ShardReader {
 public:
  enum class Want { all, all_but_marks };

  /// Reads no further than `size`, so that every pass over a growing shard sees the same frames.
  ShardReader(const std::filesystem::path& path, std::uint64_t size, Want want = Want::all);

  /// A place between two frames. The bytes before it hold a checksum, and so tell a shard from
  /// another that has taken its name.
  struct Bookmark {
    std::uint64_t offset = 0;
    std::string bytes_before;
  };

  /// Reads what a growing shard has gained. It opens the file anew, which is what makes NFS show
  /// the gain. Nothing if the shard is gone or has been replaced.
  static std::optional<ShardReader> resume(const std::filesystem::path& path, const Bookmark& from);

  /// After the last frame that was returned.
  Bookmark bookmark() const;

  /// Nothing at the end, or at the first frame that is torn or damaged. Throws Error at one
  /// that is past a limit.
  std::optional<Frame> next();

  /// What follows the last frame that was returned.
  std::uint64_t unread_bytes() const { return size_ - frame_end_; }

 private:
  ShardReader(std::filesystem::path path, os::Fd file, std::uint64_t size, Want want);

  std::optional<std::string_view> decompress_frame();

  std::filesystem::path path_;
  os::Fd file_;
  std::uint64_t size_;
  Want want_;
  std::unique_ptr<ZSTD_DCtx_s, std::size_t (*)(ZSTD_DCtx_s*)> zstd_;
  std::string input_;
  std::size_t input_used_ = 0;
  std::uint64_t file_offset_ = 0;
  std::uint64_t frame_end_ = 0;
  std::string cbor_;
  bool stopped_ = false;
};

/// Whether a shard ends with its End frame. It reads only the last few bytes.
bool is_closed(const std::filesystem::path& shard);

}  // namespace jobmeter
