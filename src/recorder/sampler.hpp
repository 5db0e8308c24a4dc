// Reads the sensors, and gathers their rows into frames.
#pragma once

#include <cstdint>
#include <vector>

#include "recorder/settings.hpp"
#include "sensors/job.hpp"
#include "sensors/sensors.hpp"

namespace jobmeter::recorder {

class Sampler {
 public:
  /// Throws Error if a sensor that was asked for by name cannot work.
  explicit Sampler(Settings settings);

  sensors::Job& job() { return job_; }

  enum class Which { all, wrapping, job };
  void read(Which which, bool thorough);

  /// What has been read since the last call, after the series that it needs.
  std::vector<Frame> take_frames(const Accounts& accounts);

  SensorList statuses() const;

  /// A line for each sensor: what it found, and what it has read.
  std::vector<std::string> describe_work() const;

 private:
  struct Channel {
    sensors::Source source;
    RowBuffer rows;
    std::size_t series_written = 0;
    bool failure_written = false;
  };

  Settings settings_;
  sensors::Job job_;
  std::vector<Channel> channels_;
};

}  // namespace jobmeter::recorder
