#include "protocol/absence.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "protocol/ticket.hpp"

namespace jobmeter::protocol {

void report_absence(const char* ticket) {
  SocketPath socket{};
  char path[sizeof socket.text + 32];
  if (!find_socket_path(ticket, socket, path, sizeof path)) return;
  std::snprintf(path, sizeof path, "%s%s/%d", socket.text, kAbsenteesSuffix, getpid());
  mkdir(path, S_IRWXU);
}

}  // namespace jobmeter::protocol
