#include "protocol/link.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <utility>

#include "os/libc/socket.hpp"
#include "os/libc/spawn.hpp"
#include "protocol/ticket.hpp"

namespace jobmeter::protocol {
namespace {

constexpr std::int64_t kStartPatience = 20 * kSecond;  // it may load from a busy file server
constexpr std::int64_t kReplyPatience = 5 * kSecond;

constexpr const char* kSilent =
    "the recorder does not answer; see whether `jobmeter recorder` is stopped or its disk hangs";

const char* remedy_for(int error) {
  if (error == EMFILE || error == ENFILE) return "raise `ulimit -n`";
  if (error == EAGAIN || error == ENOMEM) return "raise `ulimit -u` or `-v`";
  return "install the jobmeter program beside libjobmeter or on PATH";
}

}  // namespace

bool start_recorder(const char* const* argv, char* answer, std::size_t capacity) {
  const std::int64_t deadline = os::monotonic_ns() + kStartPatience;
  // One that ends without a word was killed, and the next may fare better.
  for (int attempt = 0; attempt < 3; ++attempt) {
    if (const int error = os::spawn_and_ask(argv, answer, capacity, deadline); error != 0) {
      std::snprintf(answer, capacity, "cannot start %s: %s; %s", argv[0], std::strerror(error),
                    remedy_for(error));
      return false;
    }
    if (answer[0] != '\0' || os::monotonic_ns() >= deadline) break;
  }
  const char verdict = answer[0];
  if (verdict != '+' && verdict != '-') {
    std::snprintf(answer, capacity, "the recorder did not start; see whether `%s sensors` runs",
                  argv[0]);
    return false;
  }
  std::memmove(answer, answer + 1, std::strlen(answer));
  return verdict == '+';
}

bool Link::join(const char* program, const char* ticket, const void* hello, std::size_t size) {
  SocketPath path{};
  if (!find_socket_path(ticket, path, reply_.text, sizeof reply_.text)) return false;
  constexpr int kAttempts = 12;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    socket_ = os::connect_local(path.text);
    inode_ = os::inode_of(socket_);
    if (socket_ >= 0) {
      os::send_message(socket_, hello, size);  // a refusal may have come first
      const long got = receive(os::monotonic_ns() + kReplyPatience);
      if (got == os::kTimedOut) return fail(kSilent);
      if (got != os::kHungUp) {
        if (reply_.type != Reply::Type::welcome) close();
        return socket_ >= 0;
      }
    }
    // There is no recorder yet, or we met one that was closing.
    close();
    if (attempt > 0) os::sleep_ns(kMillisecond << std::min(attempt, 8));
    // The path is for whoever looks at ps.
    const char* const argv[] = {
        program, "recorder", "--ticket", ticket_argument(ticket), recording_path_of(ticket),
        nullptr};
    if (!start_recorder(argv, reply_.text, sizeof reply_.text)) return false;
  }
  return fail("cannot connect to the recorder; see whether `ulimit -n` leaves files to spare");
}

bool Link::leave(Request bye, NoticeHandler on_notice) {
  if (!owns_socket()) {
    close();
    reply_.text[0] = '\0';
    return true;  // the recorder follows this process to its end
  }
  bye.type = Request::Type::bye;
  const std::int64_t deadline = os::monotonic_ns() + kReplyPatience;
  long got = os::kTimedOut;
  for (bool sent = false; got == os::kTimedOut && os::monotonic_ns() < deadline;) {
    // Requests to drain may fill the socket for a moment.
    sent = sent || os::send_message(socket_, &bye, sizeof bye);
    while ((got = receive(sent ? deadline : os::monotonic_ns() + kMillisecond)) > 0 &&
           reply_.type == Reply::Type::notice) {
      on_notice(reply_.text);
    }
  }
  if (got == os::kTimedOut) return fail(kSilent);
  if (got == os::kHungUp) return fail("the recorder died, so the recording is incomplete");
  close();
  return reply_.text[0] == '\0';
}

bool Link::flush(const char* ticket) {
  SocketPath path{};
  if (!find_socket_path(ticket, path, reply_.text, sizeof reply_.text)) return false;
  socket_ = os::connect_local(path.text);
  inode_ = os::inode_of(socket_);
  Request request;
  request.type = Request::Type::flush;
  const bool sent = socket_ >= 0 && os::send_message(socket_, &request, sizeof request);
  const long got = sent ? receive(os::monotonic_ns() + kReplyPatience) : os::kHungUp;
  if (got == os::kTimedOut) return fail(kSilent);
  if (got == os::kHungUp)
    return fail("the recorder cannot be reached; if it died, the next mark starts a new one");
  close();
  return reply_.text[0] == '\0';
}

bool Link::poll(NoticeHandler on_notice) {
  if (!owns_socket()) return true;
  long got = 0;
  while ((got = receive(0)) > 0) {
    if (reply_.type == Reply::Type::notice) on_notice(reply_.text);
    if (reply_.type == Reply::Type::done) return false;
  }
  return got != os::kHungUp;
}

void Link::request_drain() const {
  Request request;
  request.type = Request::Type::drain;
  if (owns_socket()) os::send_message(socket_, &request, sizeof request);
}

void Link::close() {
  if (owns_socket()) ::close(socket_);
  socket_ = -1;
  if (const int arena = take_arena(); arena >= 0) ::close(arena);
}

int Link::take_arena() { return std::exchange(arena_, -1); }

bool Link::owns_socket() const { return socket_ >= 0 && os::inode_of(socket_) == inode_; }

long Link::receive(std::int64_t deadline_ns) {
  const long size = os::receive_message(socket_, &reply_, sizeof reply_, deadline_ns, &arena_);
  reply_.text[sizeof reply_.text - 1] = '\0';
  return size;
}

bool Link::fail(const char* cause) {
  close();
  std::snprintf(reply_.text, sizeof reply_.text, "%s", cause);
  return false;
}

}  // namespace jobmeter::protocol
