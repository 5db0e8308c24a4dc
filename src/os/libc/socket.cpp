#include "os/libc/socket.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "os/libc/clock.hpp"

namespace jobmeter::os {
namespace {

int above_standard_streams(int fd) {
  if (fd < 0 || fd > STDERR_FILENO) return fd;
  const int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(fd);
  return moved;
}

/// A message header with room for one descriptor.
struct Envelope {
  Envelope(void* data, std::size_t size, bool with_fd) : payload{data, size} {
    header.msg_iov = &payload;
    header.msg_iovlen = 1;
    if (!with_fd) return;
    header.msg_control = control;
    header.msg_controllen = sizeof control;
  }

  iovec payload;
  msghdr header{};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))]{};
};

}  // namespace

int connect_local(const char* path) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  std::snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
  const int fd =
      above_standard_streams(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (fd < 0 || connect(fd, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0) return fd;
  close(fd);
  return -1;
}

bool send_message(int socket, const void* data, std::size_t size, int attached_fd) {
  Envelope envelope(const_cast<void*>(data), size, attached_fd >= 0);
  if (cmsghdr* control = CMSG_FIRSTHDR(&envelope.header)) {
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    control->cmsg_len = CMSG_LEN(sizeof attached_fd);
    std::memcpy(CMSG_DATA(control), &attached_fd, sizeof attached_fd);
  }
  return sendmsg(socket, &envelope.header, MSG_NOSIGNAL | MSG_DONTWAIT) >= 0;
}

long receive_message(int socket, void* data, std::size_t capacity, std::int64_t deadline_ns,
                     int* attached_fd) {
  for (;;) {
    Envelope envelope(data, capacity, attached_fd != nullptr);
    const long size = recvmsg(socket, &envelope.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (size >= 0) {
      if (const cmsghdr* control = CMSG_FIRSTHDR(&envelope.header); control && attached_fd) {
        std::memcpy(attached_fd, CMSG_DATA(control), sizeof *attached_fd);
      }
      return size;
    }
    // A peer that closed with our messages unread resets the connection; its last words follow.
    if (errno == ECONNRESET) continue;
    if (errno != EAGAIN) return kHungUp;
    if (monotonic_ns() >= deadline_ns || !wait_readable(socket, deadline_ns)) return kTimedOut;
  }
}

bool wait_readable(int fd, std::int64_t deadline_ns) {
  for (;;) {
    pollfd request{fd, POLLIN, 0};
    const timespec left = to_timespec(deadline_ns - monotonic_ns());
    const int ready = ppoll(&request, 1, &left, nullptr);
    if (ready >= 0 || errno != EINTR) return ready > 0;
  }
}

std::uint64_t inode_of(int fd) {
  struct stat status {};
  return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

bool make_private_directory(const char* path) {
  mkdir(path, S_IRWXU);
  struct stat status {};
  return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
         (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

const char* local_scratch_directory() {
  // Clusters put /tmp on a network or give each job step its own, and a job can fill it.
  return access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp";
}

}  // namespace jobmeter::os
