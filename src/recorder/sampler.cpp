#include "recorder/sampler.hpp"

#include <utility>

#include <fmt/core.h>

#include "os/error.hpp"

namespace jobmeter::recorder {

Sampler::Sampler(Settings settings) : settings_(std::move(settings)) {
  for (sensors::Source& source : open_sources(settings_.sensors, settings_.sensor_options, job_)) {
    if (const SensorStatus status = source.status(); !source.works() && settings_.sensors) {
      throw Error(
          fmt::format("the sensor {} cannot work here: {}; `jobmeter sensors` gives the fix, or "
                      "leave it out of --sensors",
                      status.name, status.detail));
    }
    channels_.push_back({std::move(source)});
  }
}

void Sampler::read(Which which, bool thorough) {
  for (Channel& channel : channels_) {
    const sensors::SensorType& type = channel.source.type();
    const bool wanted =
        which == Which::all || (which == Which::job ? type.name == "process" : type.wraps);
    if (!wanted || !channel.source.works()) continue;
    const std::int64_t now = os::monotonic_ns();
    channel.source.read({now, thorough});
    const std::vector<std::int64_t>& row = channel.source.table().row();
    if (std::ranges::any_of(row, [](std::int64_t value) { return value != kMissing; }))
      channel.rows.add(now, row);
  }
  if (which != Which::wrapping) job_.prune();
}

std::vector<Frame> Sampler::take_frames(const Accounts& accounts) {
  std::vector<Frame> frames;
  Samples samples{.accounts = accounts};
  bool newly_failed = false;
  for (std::int64_t table = 0; Channel & channel : channels_) {
    const std::vector<Series>& series = channel.source.table().series();
    if (channel.source.works() && channel.series_written < series.size()) {
      const auto first_new = series.begin() + static_cast<std::ptrdiff_t>(channel.series_written);
      frames.push_back({.body = SeriesList{table, {first_new, series.end()}}});
      channel.series_written = series.size();
    }
    if (!channel.rows.empty()) samples.tables.push_back(channel.rows.take(table));
    newly_failed |= channel.source.failures() > 0 && !std::exchange(channel.failure_written, true);
    ++table;
  }
  if (newly_failed) frames.push_back({.body = statuses()});
  frames.push_back({.body = std::move(samples)});
  return frames;
}

SensorList Sampler::statuses() const {
  SensorList list;
  for (const Channel& channel : channels_) list.sensors.push_back(channel.source.status());
  return list;
}

std::vector<std::string> Sampler::describe_work() const {
  std::vector<std::string> lines;
  for (const Channel& channel : channels_) {
    const sensors::Source& source = channel.source;
    const SensorStatus status = source.status();
    lines.push_back(fmt::format("sensor {}: {}: {}", status.name, status.status, status.detail));
    if (source.works())
      lines.back() += fmt::format(" (series: {}, readings: {})", source.table().series().size(),
                                  source.readings());
  }
  return lines;
}

}  // namespace jobmeter::recorder
