#include "os/server.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "os/error.hpp"
#include "os/libc/clock.hpp"

namespace jobmeter::os {

Fd listen_local(const std::string& path) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  unlink(path.c_str());
  Fd fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!fd || bind(fd.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
      listen(fd.get(), SOMAXCONN) != 0) {
    throw Error(
        fmt::format("cannot listen at {}: {}; set JOBMETER_RUNTIME_DIR to a local directory", path,
                    std::strerror(errno)));
  }
  return fd;
}

std::optional<Peer> accept_peer(const Fd& listener) {
  Fd socket(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  ucred credentials{};
  socklen_t size = sizeof credentials;
  if (!socket || getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0) {
    return std::nullopt;
  }
  return Peer{std::move(socket), credentials.pid};
}

void wait_for_any(std::span<pollfd> requests, std::int64_t deadline_ns) {
  for (pollfd& request : requests) request.revents = 0;
  const timespec left = to_timespec(deadline_ns - monotonic_ns());
  ppoll(requests.data(), requests.size(), &left, nullptr);
}

SharedMemory::SharedMemory(std::size_t bytes)
    : fd_(memfd_create("jobmeter", MFD_CLOEXEC | MFD_ALLOW_SEALING)) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0) bytes = std::min<rlim_t>(bytes, limit.rlim_cur);
  struct stat status {};
  void* address = MAP_FAILED;
  if (fd_ && ftruncate(fd_.get(), static_cast<off_t>(bytes)) == 0 &&
      fcntl(fd_.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0 &&
      fstat(fd_.get(), &status) == 0) {
    address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd_.get(), 0);
  }
  if (address == MAP_FAILED) {
    throw Error(fmt::format("cannot make shared memory: {}; raise `ulimit -n`, `-v` or `-f`",
                            std::strerror(errno)));
  }
  bytes_ = {static_cast<std::byte*>(address), bytes};
  inode_ = status.st_ino;
}

SharedMemory::~SharedMemory() { munmap(bytes_.data(), bytes_.size()); }

std::vector<int> outside_signals() {
  std::vector<int> signals = {SIGHUP,    SIGINT,  SIGQUIT,  SIGABRT, SIGUSR1, SIGUSR2,
                              SIGALRM,   SIGTERM, SIGCONT,  SIGTSTP, SIGURG,  SIGXCPU,
                              SIGVTALRM, SIGPROF, SIGWINCH, SIGIO,   SIGPWR,  SIGCHLD};
  for (int signal = SIGRTMIN; signal <= SIGRTMAX; ++signal) signals.push_back(signal);
  return signals;
}

SignalQueue::SignalQueue(const std::vector<int>& signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  fd_ = Fd(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd_)
    throw Error(fmt::format("cannot watch signals: {}; raise `ulimit -n`", strerror(errno)));
  pthread_sigmask(SIG_BLOCK, &set, &previous_);
}

int SignalQueue::next() {
  signalfd_siginfo info{};
  return read(fd_.get(), &info, sizeof info) == sizeof info ? static_cast<int>(info.ssi_signo) : 0;
}

}  // namespace jobmeter::os
