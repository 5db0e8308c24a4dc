#include "cli/shared_options.hpp"

#include <fmt/core.h>

#include "cli/values.hpp"

namespace jobmeter::cli {

std::vector<Option> joined(std::initializer_list<std::vector<Option>> groups) {
  std::vector<Option> all;
  for (const std::vector<Option>& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

std::vector<Option> sensor_options() {
  return {
      {"sensors", 0, "A,B", "use only these sensors, or none (default: all that work)"},
      {"power-model", 0, "IDLE_W:FULL_W", "estimate energy from CPU load if no sensor measures it"},
      {"procfs", 0, "DIR", "where the machine's /proc is"},
      {"sysfs", 0, "DIR", "where the machine's /sys is"}};
}

sensors::Options read_sensor_options(const Arguments& arguments) {
  const sensors::Options defaults;
  return {arguments.value("procfs", parse_directory).value_or(defaults.procfs),
          arguments.value("sysfs", parse_directory).value_or(defaults.sysfs),
          arguments.value("power-model", parse_power_model)};
}

std::vector<Option> recording_options() {
  return joined(
      {{{"output", 'o', "REC", "the recording's directory (default: COMMAND-ID.jobmeter)"},
        {"force", 0, nullptr, "replace another run's recording"},
        {"interval", 'i', "TIME", "time between samples, 1ms or more (default: 100ms)"},
        {"role", 0, "NAME", "this program's part in the job, such as server (default: main)"}},
       sensor_options()});
}

recorder::Plan read_plan(const Arguments& arguments, const std::string& program) {
  recorder::Plan plan{.output = arguments.text("output"),
                      .force = arguments.flag("force"),
                      .identity = protocol::identity_from_environment(),
                      .program = program};
  const auto parse_interval = [](std::string_view text) {
    const std::int64_t interval_ns = parse_duration_ns(text);
    if (interval_ns < kMillisecond)
      throw Error(fmt::format("{} is too short; use 1ms or more", text));
    return interval_ns;
  };
  plan.settings.interval_ns =
      arguments.value("interval", parse_interval).value_or(plan.settings.interval_ns);
  plan.settings.sensors = arguments.value("sensors", parse_sensor_names);
  plan.settings.sensor_options = read_sensor_options(arguments);
  if (const auto role = arguments.text("role")) {
    char(&field)[sizeof plan.identity.role] = plan.identity.role;
    if (role->size() >= sizeof field)
      throw UsageError(fmt::format("the role is too long; use at most {} bytes", sizeof field - 1));
    field[role->copy(field, sizeof field)] = '\0';
  }
  return plan;
}

std::vector<Option> tariff_options() {
  return {{"carbon-intensity", 0, "G", "grams of CO2e per kWh, to report carbon"},
          {"price", 0, "AMOUNT", "the price of a kWh, to report cost"}};
}

Tariff read_tariff(const Arguments& arguments) {
  return {arguments.value("carbon-intensity", parse_amount),
          arguments.value("price", parse_amount)};
}

}  // namespace jobmeter::cli
