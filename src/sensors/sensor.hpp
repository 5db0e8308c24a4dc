// The interface that every sensor stands behind. A sensor is one file, with one line in
// sensors.cpp.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "os/file.hpp"
#include "os/libc/clock.hpp"
#include "recording/table.hpp"

namespace jobmeter::sensors {

class Job;

struct PowerModel {
  double idle_w = 0;
  double full_w = 0;
};

struct Options {
  std::string procfs = "/proc";
  std::string sysfs = "/sys";
  std::optional<PowerModel> power_model;
};

/// What a sensor is opened with. All of it outlives the sensor.
struct Context {
  const Options& options;
  Job& job;
  Table& table;

  std::filesystem::path proc(std::string_view file) const {
    return std::filesystem::path(options.procfs) / file;
  }
  std::filesystem::path sys(std::string_view file) const {
    return std::filesystem::path(options.sysfs) / file;
  }
};

/// Describes series. The tables in docs/sensors.md are printed from these.
struct Metric {
  enum Kind { gauge, counter };

  std::string_view name;
  Kind kind;
  std::string_view unit;
  double scale;  ///< a value that the sensor sets, times this, is in `unit`
  std::string_view meaning;

  Series series(Labels labels = {}) const {
    return {std::string(name), std::move(labels), std::string(unit), kind == counter, scale, {}};
  }
};

/// Declares a series for each metric, and returns the index of the first.
std::size_t declare_all(Table& table, std::span<const Metric> metrics, const Labels& labels = {});

struct Tick {
  std::int64_t time_ns;
  /// True about once a second, and at the start and the end: the time for what is costly to read.
  bool thorough;
};

class Sensor {
 public:
  virtual ~Sensor() = default;

  /// Sets the table's row, whose values all start out missing. Returns false if a source failed.
  virtual bool read(Tick tick) = 0;

  /// What it found, in a few words.
  virtual std::string detail() const = 0;
};

/// What opening a sensor throws if it cannot work.
struct Unavailable {
  std::string status;  ///< absent, denied or failed
  std::string detail;
  std::string fix;
};

/// Why a file could not be read, from errno.
Unavailable unreadable(const std::filesystem::path& path, std::string fix);

/// Throws Unavailable unless this file of the /proc tree can be read.
os::PolledFile open_proc_file(const Context& context, std::string_view name);

struct SensorType {
  std::string_view name;
  std::span<const Metric> metrics;
  std::unique_ptr<Sensor> (*open)(const Context&);
  /// The metrics that `jobmeter sensors` shows, beside any energy.
  std::array<std::string_view, 3> headlines{};
  /// Its counters wrap, so it is read every second however long the interval is.
  bool wraps = false;
};

template <typename T>
std::unique_ptr<Sensor> open_as(const Context& context) {
  return std::make_unique<T>(context);
}

}  // namespace jobmeter::sensors
