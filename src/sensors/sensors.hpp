// The list of sensors, and opening them.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sensors/sensor.hpp"

namespace jobmeter::sensors {

std::span<const SensorType* const> sensor_types();

/// Throws Error, naming the sensors that there are, if there is none of this name.
const SensorType& sensor_type(std::string_view name);

/// A sensor that has been tried, with its table. It may have turned out not to work.
class Source {
 public:
  Source(const SensorType& type, const Options& options, Job& job);

  bool works() const { return sensor_ != nullptr; }

  /// Fills the table's row. A sensor that fails, or throws, fails nothing else.
  void read(Tick tick);

  SensorStatus status() const;
  std::int64_t readings() const { return readings_; }
  std::int64_t failures() const { return failures_; }
  const SensorType& type() const { return *type_; }
  const Table& table() const { return *table_; }

 private:
  const SensorType* type_;
  std::unique_ptr<Table> table_ = std::make_unique<Table>();
  std::unique_ptr<Sensor> sensor_;
  Unavailable unavailable_;
  std::int64_t readings_ = 0;
  std::int64_t failures_ = 0;
};

/// Opens the named sensors, or with no list all of them; and the power model if there is one.
std::vector<Source> open_sources(const std::optional<std::vector<std::string>>& names,
                                 const Options& options, Job& job);

}  // namespace jobmeter::sensors
