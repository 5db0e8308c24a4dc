// Clusters points on four ranks, which add up their sums through shared memory. The points were
// dealt out unevenly, so one rank holds the others back.
//
//   jobmeter run -- ./kmeans [STEPS]
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <jobmeter/jobmeter.hpp>
#include <limits>
#include <new>
#include <random>
#include <string>
#include <vector>

namespace {

constexpr std::size_t kRanks = 4;
// Even the smallest share lasts several time slices, so that busy CPUs slow all ranks alike.
constexpr std::size_t kPointCounts[kRanks] = {25000, 25000, 100000, 25000};
constexpr std::size_t kDimensions = 16;
constexpr std::size_t kClusters = 64;

using Point = std::array<float, kDimensions>;
using Points = std::vector<Point>;

/// Of the points that are nearest to each centre.
struct Sums {
  Point coordinates[kClusters];
  float counts[kClusters];
  double squared_distance;
};

struct SharedMemory {
  std::atomic<std::size_t> arrivals;
  Sums sums[2][kRanks];  // by the step's parity, since a rank may be one step ahead of another
};

Points random_points(std::size_t count, std::size_t seed) {
  std::mt19937_64 generator(seed);
  std::normal_distribution<float> normal;
  Points points(count);
  for (Point& point : points) {
    for (float& x : point) x = normal(generator);
  }
  return points;
}

Sums assign(const Points& points, const Points& centres) {
  JOBMETER_PHASE("assign");
  Sums sums{};
  for (const Point& point : points) {
    std::size_t nearest = 0;
    float least = std::numeric_limits<float>::max();
    for (std::size_t cluster = 0; cluster < kClusters; ++cluster) {
      float distance = 0;
      for (std::size_t i = 0; i < kDimensions; ++i)
        distance += (point[i] - centres[cluster][i]) * (point[i] - centres[cluster][i]);
      if (distance >= least) continue;
      least = distance;
      nearest = cluster;
    }
    for (std::size_t i = 0; i < kDimensions; ++i) sums.coordinates[nearest][i] += point[i];
    sums.counts[nearest] += 1;
    sums.squared_distance += static_cast<double>(least);
  }
  jobmeter::count("points", points.size());
  return sums;
}

Sums all_reduce(SharedMemory& shared, std::size_t rank, std::size_t step, const Sums& own) {
  const jobmeter::Communication operation("all_reduce", jobmeter::Communication::collective,
                                          sizeof own);
  shared.sums[step % 2][rank] = own;
  ++shared.arrivals;
  while (shared.arrivals < (step + 1) * kRanks) usleep(500);
  Sums total{};
  for (const Sums& part : shared.sums[step % 2]) {
    for (std::size_t cluster = 0; cluster < kClusters; ++cluster) {
      for (std::size_t i = 0; i < kDimensions; ++i)
        total.coordinates[cluster][i] += part.coordinates[cluster][i];
      total.counts[cluster] += part.counts[cluster];
    }
    total.squared_distance += part.squared_distance;
  }
  return total;
}

void move_centres(const Sums& sums, Points& centres) {
  JOBMETER_PHASE("move centres");
  for (std::size_t cluster = 0; cluster < kClusters; ++cluster) {
    for (std::size_t i = 0; i < kDimensions && sums.counts[cluster] > 0; ++i)
      centres[cluster][i] = sums.coordinates[cluster][i] / sums.counts[cluster];
  }
}

void run_rank(SharedMemory& shared, std::size_t rank, std::size_t steps) {
  // These are what a launcher would set.
  setenv("RANK", std::to_string(rank).c_str(), 1);
  setenv("WORLD_SIZE", std::to_string(kRanks).c_str(), 1);
  const Points points = random_points(kPointCounts[rank], rank);
  Points centres = random_points(kClusters, kRanks);
  Sums sums{};
  for (std::size_t i = 0; i < steps; ++i) {
    const jobmeter::Step step;
    sums = all_reduce(shared, rank, i, assign(points, centres));
    move_centres(sums, centres);
  }
  if (rank == 0)
    std::printf("squared distance after %zu steps: %.0f\n", steps, sums.squared_distance);
}

}  // namespace

int main(int argc, char** argv) {
  const std::size_t steps = argc > 1 ? std::strtoul(argv[1], nullptr, 10) : 50;
  void* memory = mmap(nullptr, sizeof(SharedMemory), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return 1;
  SharedMemory& shared = *new (memory) SharedMemory{};

  std::vector<pid_t> running;
  for (std::size_t rank = 0; rank < kRanks; ++rank) {
    const pid_t child = fork();
    if (child < 0) break;
    if (child == 0) {
      run_rank(shared, rank, steps);
      return 0;
    }
    running.push_back(child);
  }
  int status = running.size() == kRanks ? 0 : 1;
  while (status == 0 && !running.empty()) std::erase(running, wait(&status));
  // Without the rank that failed, the others would wait for ever.
  for (const pid_t child : running) kill(child, SIGTERM);
  return status == 0 ? 0 : 1;
}
