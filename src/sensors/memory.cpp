// The machine's memory and swap, from /proc/meminfo and /proc/vmstat.
#include "os/process.hpp"
#include "os/text.hpp"
#include "sensors/sensor.hpp"

namespace jobmeter::sensors {
namespace {

constexpr Metric kMetrics[] = {
    {"memory.total_bytes", Metric::gauge, "bytes", 1024, "all usable memory"},
    {"memory.free_bytes", Metric::gauge, "bytes", 1024, "memory that holds nothing"},
    {"memory.available_bytes", Metric::gauge, "bytes", 1024, "what could be had without swapping"},
    {"memory.buffers_bytes", Metric::gauge, "bytes", 1024, "block device buffers"},
    {"memory.cached_bytes", Metric::gauge, "bytes", 1024, "the page cache"},
    {"memory.active_bytes", Metric::gauge, "bytes", 1024, "recently used memory"},
    {"memory.inactive_bytes", Metric::gauge, "bytes", 1024, "memory that is reclaimed first"},
    {"memory.swap_total_bytes", Metric::gauge, "bytes", 1024, "all swap space"},
    {"memory.swap_free_bytes", Metric::gauge, "bytes", 1024, "unused swap space"},
    {"memory.shared_bytes", Metric::gauge, "bytes", 1024, "shared memory and tmpfs"},
    {"memory.slab_bytes", Metric::gauge, "bytes", 1024, "the kernel's own structures"},
    {"memory.reclaimable_bytes", Metric::gauge, "bytes", 1024, "the part of those that is cache"},
    {"memory.used_bytes", Metric::gauge, "bytes", 1024, "total less available"},
    {"memory.swapped_in_bytes", Metric::counter, "bytes", 1024, "read from swap (each second)"},
    {"memory.swapped_out_bytes", Metric::counter, "bytes", 1024, "written to swap (each second)"},
};

/// The keys of /proc/meminfo for the first metrics, in their order.
constexpr std::string_view kKeys[] = {"MemTotal", "MemFree", "MemAvailable", "Buffers",
                                      "Cached",   "Active",  "Inactive",     "SwapTotal",
                                      "SwapFree", "Shmem",   "Slab",         "SReclaimable"};
enum Index : std::size_t {
  total = 0,
  available = 2,
  used = std::size(kKeys),
  swapped_in,
  swapped_out
};

class Memory final : public Sensor {
 public:
  explicit Memory(const Context& context)
      : table_(context.table),
        meminfo_(open_proc_file(context, "meminfo")),
        vmstat_(context.proc("vmstat")) {
    declare_all(table_, kMetrics);
  }

  bool read(Tick tick) override {
    std::size_t left = std::size(kKeys);
    for (std::string_view text = meminfo_.read().value_or(""); left > 0 && !text.empty();) {
      std::string_view line = take_line(text);
      const auto* key = std::ranges::find(kKeys, take_until(line, ':'));
      if (key == std::end(kKeys)) continue;
      table_.set(static_cast<std::size_t>(key - kKeys), take_number(line));
      --left;
    }
    const std::vector<std::int64_t>& row = table_.row();
    if (row[total] != kMissing && row[available] != kMissing) {
      table_.set(used, row[total] - row[available]);
    }
    if (tick.thorough) {
      const auto text = vmstat_.read();
      const std::int64_t page_kib = os::page_bytes() / 1024;
      if (const auto pages = number_after(text, "pswpin "))
        table_.set(swapped_in, *pages * page_kib);
      if (const auto pages = number_after(text, "pswpout "))
        table_.set(swapped_out, *pages * page_kib);
    }
    return row[total] != kMissing;
  }

  std::string detail() const override { return "memory and swap"; }

 private:
  Table& table_;
  os::PolledFile meminfo_;
  os::PolledFile vmstat_;
};

}  // namespace

extern const SensorType kMemory{
    "memory", kMetrics, open_as<Memory>, {"memory.total_bytes", "memory.available_bytes"}};

}  // namespace jobmeter::sensors
