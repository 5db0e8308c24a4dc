// The client's side of local message sockets. No call raises SIGPIPE or waits past its deadline,
// and no descriptor made here is inherited by exec or takes the place of a closed standard stream.
#pragma once

#include <sys/un.h>

#include <cstddef>
#include <cstdint>

namespace jobmeter::os {

inline constexpr std::size_t kSocketPathBytes = sizeof(sockaddr_un::sun_path);

/// Returns -1 if nobody accepts connections at `path` right now.
int connect_local(const char* path);

/// Sends one message, with a copy of `attached_fd` unless that is -1. It never waits.
bool send_message(int socket, const void* data, std::size_t size, int attached_fd = -1);

inline constexpr long kHungUp = 0;
inline constexpr long kTimedOut = -1;

/// Returns the message's size, kHungUp or kTimedOut. Deadlines are on the monotonic clock.
long receive_message(int socket, void* data, std::size_t capacity, std::int64_t deadline_ns,
                     int* attached_fd = nullptr);

bool wait_readable(int fd, std::int64_t deadline_ns);

/// Tells one open socket from another that has been given the same number. 0 if `fd` is closed.
std::uint64_t inode_of(int fd);

/// Whether `path` is a directory that only this user can enter. It is created if it is missing.
bool make_private_directory(const char* path);

/// A directory for sockets that is local to this machine.
const char* local_scratch_directory();

}  // namespace jobmeter::os
