// What the recorder needs from the system in order to serve its clients.
#pragma once

#include <poll.h>

#include <csignal>
#include <cstddef>
#include <cstdint>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "os/file.hpp"

namespace jobmeter::os {

/// Listens at `path`, in place of any socket that a dead process left there.
Fd listen_local(const std::string& path);

struct Peer {
  Fd socket;
  int pid;
};

std::optional<Peer> accept_peer(const Fd& listener);

/// Waits until one of `requests` is ready or the monotonic clock reaches the deadline.
void wait_for_any(std::span<pollfd> requests, std::int64_t deadline_ns);

/// Memory that can be handed to another process, and that nobody can shrink under its users.
class SharedMemory {
 public:
  /// It is smaller than `bytes` if the limit on file sizes demands it.
  explicit SharedMemory(std::size_t bytes);
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  std::span<std::byte> bytes() const { return bytes_; }
  std::uint64_t inode() const { return inode_; }
  Fd take_fd() { return std::move(fd_); }

 private:
  Fd fd_;
  std::span<std::byte> bytes_;
  std::uint64_t inode_ = 0;
};

/// The signals that users and batch systems send, and that can be caught.
std::vector<int> outside_signals();

/// Blocks some signals, and delivers them through a descriptor instead.
class SignalQueue {
 public:
  explicit SignalQueue(const std::vector<int>& signals);

  /// The next pending signal, or 0.
  int next();

  int fd() const { return fd_.get(); }
  const sigset_t& previous_mask() const { return previous_; }

 private:
  sigset_t previous_{};
  Fd fd_;
};

}  // namespace jobmeter::os
