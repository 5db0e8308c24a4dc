/* Preloaded, this puts jobmeter's wall clock SKEW_S ahead. Linux has no namespace for that clock.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec* now) {
  const int status = (int)syscall(SYS_clock_gettime, clock, now);
  if (clock == CLOCK_REALTIME && strcmp(program_invocation_short_name, "jobmeter") == 0)
    now->tv_sec += SKEW_S;
  return status;
}
