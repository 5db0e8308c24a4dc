// Stands in for OSU's osu_latency, which no distribution packages: a real ping-pong between two
// ranks, printed in its format.
//
//   osu_latency [-s SECONDS] [-x EXIT_CODE] [-c Pass|Fail]
//
// -s is how long each size takes.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double now_s(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char** argv) {
  static char buffer[4096];
  int rank = 0, ranks = 0, exit_code = 0;
  double seconds = 0;
  const char* check = NULL;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  for (int option = 0; (option = getopt(argc, argv, "s:x:c:")) != -1;) {
    if (option == 's') seconds = atof(optarg);
    if (option == 'x') exit_code = atoi(optarg);
    if (option == 'c') check = optarg;
  }
  if (ranks != 2) {
    fprintf(stderr, "This test requires exactly two processes\n");
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  if (rank == 0) {
    printf("# OSU MPI Latency Test v7.5\n# Datatype: MPI_CHAR.\n");
    printf("%-10s%18s%18s\n", "# Size", "Avg Latency(us)", check != NULL ? "Validation" : "");
    fflush(stdout);
  }
  for (int size = 1; size <= (int)sizeof buffer; size *= 64) {
    const double start_s = now_s();
    for (int turn = 0; turn < 20; ++turn) {
      if (turn % 2 == rank) {
        MPI_Send(buffer, size, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD);
      } else {
        MPI_Recv(buffer, size, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      }
    }
    const double latency_us = (now_s() - start_s) / 20 * 1e6;
    usleep((useconds_t)(seconds * 1e6));
    if (rank != 0) continue;
    printf("%-10d%18.2f%18s\n", size, latency_us, check != NULL ? check : "");
    fflush(stdout);
  }
  MPI_Finalize();
  return exit_code;
}
