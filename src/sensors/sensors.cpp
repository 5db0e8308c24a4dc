#include "sensors/sensors.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "os/error.hpp"
#include "os/text.hpp"

namespace jobmeter::sensors {

#ifdef __linux__
#define ON_LINUX(entry) entry
#else
#define ON_LINUX(entry)
#endif

// Energy comes first, so that it is read closest to the moment that a job starts and ends.
#define JOBMETER_SENSORS(X) \
  ON_LINUX(X(kRapl))        \
  ON_LINUX(X(kPowerModel))  \
  ON_LINUX(X(kNvml))        \
  ON_LINUX(X(kAmdgpu))      \
  ON_LINUX(X(kHwmon))       \
  ON_LINUX(X(kNpu))         \
  ON_LINUX(X(kCray))        \
  X(kIpmi)                  \
  X(kRedfish)               \
  X(kKwollect)              \
  X(kPowermetrics)          \
  X(kCpu)                   \
  X(kMemory)                \
  X(kNetwork)               \
  ON_LINUX(X(kInfiniband))  \
  ON_LINUX(X(kDisk))        \
  ON_LINUX(X(kPressure))    \
  X(kProcess)               \
  ON_LINUX(X(kPerf))        \
  X(kCommand)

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
    if (type->use == Use::if_configured) continue;
    if (type->name == name) return *type;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", type->name);
  }
  throw Error(fmt::format("there is no sensor named '{}'; choose from {}", name, known));
}

std::vector<std::string> parse_sensor_names(std::string_view text) {
  std::string words = lower_case(text);
  std::ranges::replace_if(
      words, [](char c) { return c == ',' || c == ';'; }, ' ');
  std::vector<std::string> names;
  if (trim(words) == "none") return names;
  for (std::string_view rest = words, name; !(name = take_word(rest)).empty();)
    names.emplace_back(sensor_type(name).name);
  return names;
}

std::vector<Choice> choose_sensors(const std::optional<std::vector<std::string>>& names,
                                   const Options& options, std::int64_t interval_ns) {
  std::vector<Choice> choices;
  for (const SensorType* type : sensor_types()) {
    Choice choice{.type = type,
                  .name = std::string(type->name),
                  .period_ns = std::max(type->wraps ? std::min(interval_ns, kSecond) : interval_ns,
                                        type->shortest_period_ns),
                  .named = names && std::ranges::count(*names, type->name) > 0};
    std::size_t instances = 1;
    for (const SensorOption& option : type->options) {
      const std::size_t given = options.all(option.name).size();
      choice.configured |= option.configures && given > 0;
      if (option.repeatable) instances = std::max(instances, given);
    }
    if (!choice.named && !choice.configured && (names || type->use != Use::by_default)) continue;
    while (choice.instance < instances) {
      choices.push_back(choice);
      choice.name = fmt::format("{}-{}", type->name, ++choice.instance + 1);
    }
  }
  return choices;
}

}  // namespace jobmeter::sensors
