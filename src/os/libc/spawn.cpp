#include "os/libc/spawn.hpp"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "os/libc/socket.hpp"

namespace jobmeter::os {
namespace {

struct Launch {
  char* const* argv;
  char* const* environment;
  posix_spawn_file_actions_t files{};
  posix_spawnattr_t attributes{};
  int error = 0;
};

int run_go_between(void* argument) {
  auto& launch = *static_cast<Launch*>(argument);
  pid_t pid = 0;
  launch.error = posix_spawnp(&pid, launch.argv[0], &launch.files, &launch.attributes, launch.argv,
                              launch.environment);
  return 0;
}

/// The go-between shares our memory, has no exit signal and never calls exec, which would give it
/// one. So the program's wait() cannot see it, and the process that it spawns is an orphan at once.
int spawn_through_go_between(Launch& launch) {
  constexpr std::size_t kStackBytes = std::size_t{256} << 10;
  void* stack =
      mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (stack == MAP_FAILED) return errno;
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  const pid_t pid = clone(run_go_between, static_cast<char*>(stack) + kStackBytes,
                          CLONE_VM | CLONE_VFORK, &launch);
  if (pid < 0) launch.error = errno;
  if (pid > 0) waitpid(pid, nullptr, __WALL);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  munmap(stack, kStackBytes);
  return launch.error;
}

/// The caller frees the array.
char** environment_without_preload() {
  std::size_t count = 0;
  while (environ != nullptr && environ[count] != nullptr) ++count;
  auto** kept = static_cast<char**>(std::calloc(count + 1, sizeof(char*)));
  for (std::size_t from = 0, to = 0; kept != nullptr && from < count; ++from) {
    if (!std::string_view(environ[from]).starts_with("LD_PRELOAD=")) kept[to++] = environ[from];
  }
  return kept;
}

int spawn_detached(const char* const* argv, int output) {
  char** environment = environment_without_preload();
  if (environment == nullptr) return ENOMEM;
  Launch launch{const_cast<char* const*>(argv), environment};
  posix_spawn_file_actions_init(&launch.files);
  posix_spawn_file_actions_adddup2(&launch.files, output, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&launch.files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&launch.files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  sigset_t signals;
  posix_spawnattr_init(&launch.attributes);
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&launch.attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&launch.attributes, &signals);
  posix_spawnattr_setflags(&launch.attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  const int error = spawn_through_go_between(launch);
  posix_spawnattr_destroy(&launch.attributes);
  posix_spawn_file_actions_destroy(&launch.files);
  std::free(static_cast<void*>(environment));
  return error;
}

}  // namespace

int spawn_and_ask(const char* const* argv, char* answer, std::size_t capacity,
                  std::int64_t deadline_ns) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return errno;
  const int error = spawn_detached(argv, ends[1]);
  close(ends[1]);
  std::size_t size = 0;
  while (error == 0 && size + 1 < capacity && wait_readable(ends[0], deadline_ns)) {
    const ssize_t got = read(ends[0], answer + size, capacity - 1 - size);
    if (got <= 0) break;
    size += static_cast<std::size_t>(got);
    if (answer[size - 1] == '\0') break;
  }
  answer[size] = '\0';
  close(ends[0]);
  return error;
}

}  // namespace jobmeter::os
