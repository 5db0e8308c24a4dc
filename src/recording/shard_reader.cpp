#include "recording/shard_reader.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>

#include "recording/cbor_reader.hpp"
#include "recording/codec.hpp"

namespace jobmeter {
namespace {

// All are far above what jobmeter writes.
constexpr std::size_t kLargestFrame = std::size_t{256} << 20;
constexpr std::size_t kLongestRun = 1'000'000;
constexpr std::size_t kMostReadings = 16'000'000;
constexpr std::size_t kMostThreadReadings = 100'000'000;

std::size_t count_numbers(const Column& column) {
  const auto is_last = [](unsigned char byte) { return byte < 0x80; };
  return static_cast<std::size_t>(std::ranges::count_if(column.bytes, is_last));
}

void check_run(const Column& column) {
  if (count_numbers(column) > kLongestRun) throw PastLimit("a million sampling times");
}

/// Readers unpack runs whole, to eight bytes a number.
void check_runs(const Frame& frame) {
  if (const auto* samples = std::get_if<Samples>(&frame.body)) {
    for (const TableRows& rows : samples->tables) {
      check_run(rows.times);
      if (count_numbers(rows.values) > kMostReadings) throw PastLimit("16 million readings");
    }
  } else if (const auto* marks = std::get_if<Marks>(&frame.body)) {
    check_run(marks->cuts);
    check_run(marks->memory);
    for (const ThreadMarks& thread : marks->threads) {
      for (const Column* run : {&thread.cpu, &thread.queued, &thread.inside}) check_run(*run);
    }
    if (count_numbers(marks->cuts) * marks->threads.size() > kMostThreadReadings)
      throw PastLimit("100 million readings of threads");
  }
}

std::string read_at(const os::Fd& file, std::uint64_t offset, std::uint64_t size) {
  std::string bytes(size, '\0');
  const ssize_t got = pread(file.get(), bytes.data(), size, static_cast<off_t>(offset));
  bytes.resize(got > 0 ? static_cast<std::size_t>(got) : 0);
  return bytes;
}

std::optional<Frame> try_decode(std::string_view cbor) {
  try {
    return decode_frame(cbor);
  } catch (const PastLimit&) {
    throw;
  } catch (const Error&) {
    return std::nullopt;
  }
}

[[noreturn]] void cannot_read(const std::filesystem::path& path, int cause) {
  throw Error(fmt::format("cannot read {}: {}; check its permissions", path.string(),
                          std::strerror(cause)));
}

}  // namespace

ShardReader::ShardReader(std::filesystem::path path, os::Fd file, std::uint64_t size, Want want)
    : path_(std::move(path)),
      file_(std::move(file)),
      size_(size),
      want_(want),
      zstd_(ZSTD_createDCtx(), ZSTD_freeDCtx) {}

ShardReader::ShardReader(const std::filesystem::path& path, std::uint64_t size, Want want)
    : ShardReader(path, os::Fd(), size, want) {
  file_ = os::open_file(path, O_RDONLY);
  if (!file_) cannot_read(path, errno);
}

std::optional<ShardReader> ShardReader::resume(const std::filesystem::path& path,
                                               const Bookmark& from) {
  os::Fd file = os::open_file(path, O_RDONLY);
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) {
    if (errno == ENOENT || errno == ESTALE) return std::nullopt;
    cannot_read(path, errno);
  }
  ShardReader reader(path, std::move(file), static_cast<std::uint64_t>(status.st_size), Want::all);
  reader.file_offset_ = reader.frame_end_ = from.offset;
  if (reader.size_ < from.offset || reader.bookmark().bytes_before != from.bytes_before)
    return std::nullopt;
  return reader;
}

ShardReader::Bookmark ShardReader::bookmark() const {
  const std::uint64_t length = std::min<std::uint64_t>(frame_end_, 32);
  return {frame_end_, read_at(file_, frame_end_ - length, length)};
}

std::optional<Frame> ShardReader::next() {
  std::optional<Frame> frame;
  try {
    if (const auto cbor = stopped_ ? std::nullopt : decompress_frame())
      frame = want_ == Want::all || !is_marks_frame(*cbor) ? try_decode(*cbor) : Frame{};
    if (frame) check_runs(*frame);
  } catch (const PastLimit& limit) {
    throw Error(fmt::format(
        "{} has a frame with more than {}, which jobmeter never writes; `truncate -s {}` on a copy "
        "keeps what comes before it",
        path_.string(), limit.what(), frame_end_));
  }
  stopped_ = !frame;
  if (frame) frame_end_ = file_offset_ - (input_.size() - input_used_);
  return frame;
}

std::optional<std::string_view> ShardReader::decompress_frame() {
  constexpr std::uint64_t kInputBytes = std::uint64_t{128} << 10;
  ZSTD_outBuffer out{cbor_.data(), cbor_.size(), 0};
  for (;;) {
    if (out.pos == out.size) {
      if (cbor_.size() >= kLargestFrame) throw PastLimit("256 MiB");
      cbor_.resize(std::max<std::size_t>(cbor_.size() * 2, 4096));
      out = {cbor_.data(), cbor_.size(), out.pos};
    } else if (input_used_ == input_.size()) {
      input_ = read_at(file_, file_offset_, std::min(kInputBytes, size_ - file_offset_));
      input_used_ = 0;
      file_offset_ += input_.size();
      if (input_.empty()) return std::nullopt;
    }
    ZSTD_inBuffer in{input_.data(), input_.size(), input_used_};
    const std::size_t left = ZSTD_decompressStream(zstd_.get(), &out, &in);
    input_used_ = in.pos;
    if (ZSTD_isError(left) != 0) return std::nullopt;
    if (left == 0) return std::string_view(cbor_).substr(0, out.pos);
  }
}

bool is_closed(const std::filesystem::path& shard) {
  constexpr std::uint64_t kTailBytes = 128;
  std::error_code error;
  const std::uint64_t size = std::filesystem::file_size(shard, error);
  if (error) return false;
  const std::string tail =
      read_at(os::open_file(shard, O_RDONLY), size - std::min(size, kTailBytes), kTailBytes);
  constexpr std::string_view kZstdMagic = "\x28\xb5\x2f\xfd";
  for (auto at = tail.find(kZstdMagic); at != std::string::npos;
       at = tail.find(kZstdMagic, at + 1)) {
    char cbor[kTailBytes];
    const std::size_t length = ZSTD_decompress(cbor, sizeof cbor, &tail[at], tail.size() - at);
    const auto frame = ZSTD_isError(length) == 0 ? try_decode({cbor, length}) : std::nullopt;
    if (frame && std::holds_alternative<End>(frame->body)) return true;
  }
  return false;
}

}  // namespace jobmeter
