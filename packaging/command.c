/* The `jobmeter` that a wheel puts on PATH. It becomes the program in the package, which is beside
 * its libraries. A script could not: Python and sh both change what the job inherits. */
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

int main(int argc, char** argv) {
  (void)argc;
  char link[PATH_MAX] = "/proc/self/exe";
#ifdef __APPLE__
  _NSGetExecutablePath(link, &(uint32_t){sizeof link});
#endif
  char own[PATH_MAX] = "";
  if (realpath(link, own) != NULL) {
    *strrchr(own, '/') = '\0';
    /* In a virtual environment or a prefix; in Debian's; with --target; with --user on macOS. */
    const char* const places[] = {"lib/" PYTHON "/site-packages", "lib64/" PYTHON "/site-packages",
                                  "lib/" PYTHON "/dist-packages", ".", "lib/python/site-packages"};
    for (size_t i = 0; i < sizeof places / sizeof *places; ++i) {
      char program[2 * PATH_MAX];
      (void)snprintf(program, sizeof program, "%s/../%s/jobmeter/bin/jobmeter", own, places[i]);
      execv(program, argv);
    }
  }
  (void)fprintf(stderr, "jobmeter: its package is not beside %s; use `python -m jobmeter`\n", own);
  return 125;
}
