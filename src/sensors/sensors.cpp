#include "sensors/sensors.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "os/error.hpp"

namespace jobmeter::sensors {

// Energy comes first, so that it is read closest to the moment that a job starts and ends.
#define JOBMETER_SENSORS(X) \
  X(kRapl)                  \
  X(kPowerModel)            \
  X(kCpu)                   \
  X(kMemory)                \
  X(kNetwork)               \
  X(kDisk)                  \
  X(kPressure)              \
  X(kProcess)

#define DECLARE(type) extern const SensorType type;
JOBMETER_SENSORS(DECLARE)

std::span<const SensorType* const> sensor_types() {
#define ADDRESS(type) &(type),
  static const SensorType* const types[] = {JOBMETER_SENSORS(ADDRESS)};
  return types;
}

const SensorType& sensor_type(std::string_view name) {
  std::string known;
  for (const SensorType* type : sensor_types()) {
    if (type == &kPowerModel) continue;
    if (type->name == name) return *type;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", type->name);
  }
  throw Error(fmt::format("there is no sensor named '{}'; choose from {}", name, known));
}

Source::Source(const SensorType& type, const Options& options, Job& job) : type_(&type) {
  try {
    sensor_ = type.open({options, job, *table_});
  } catch (const Unavailable& unavailable) {
    unavailable_ = unavailable;
  } catch (const std::exception& error) {
    unavailable_ = {"failed", error.what(), ""};
  }
}

void Source::read(Tick tick) {
  table_->clear_row();
  ++readings_;
  try {
    if (!sensor_->read(tick)) ++failures_;
  } catch (const std::exception&) {
    ++failures_;
  }
}

SensorStatus Source::status() const {
  const std::string name(type_->name);
  if (!works()) return {name, unavailable_.status, unavailable_.detail, unavailable_.fix};
  if (failures_ == 0) return {name, "ok", sensor_->detail(), ""};
  return {name, failures_ == readings_ ? "failed" : "ok",
          fmt::format("{}; {} of {} readings failed", sensor_->detail(), failures_, readings_), ""};
}

std::vector<Source> open_sources(const std::optional<std::vector<std::string>>& names,
                                 const Options& options, Job& job) {
  std::vector<Source> sources;
  for (const SensorType* type : sensor_types()) {
    const bool named = !names || std::ranges::find(*names, type->name) != names->end();
    if (type == &kPowerModel ? options.power_model.has_value() : named) {
      sources.emplace_back(*type, options, job);
    }
  }
  return sources;
}

}  // namespace jobmeter::sensors
