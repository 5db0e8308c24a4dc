// Options that several commands have, and what they turn into.
#pragma once

#include <initializer_list>
#include <vector>

#include "analysis/summarize.hpp"
#include "cli/arguments.hpp"
#include "recorder/destination.hpp"
#include "report/render.hpp"

namespace jobmeter::cli {

std::vector<Option> joined(std::initializer_list<std::vector<Option>> groups);

/// In the help, they then come after the command's own.
std::vector<Option> under_heading(std::string_view heading, std::vector<Option> options);

std::vector<Option> sensor_options();
sensors::Options read_sensor_options(const Arguments& arguments);

/// These include the sensors' options.
std::vector<Option> recording_options();
recorder::Plan read_plan(const Arguments& arguments, const std::string& program);

std::vector<Option> tariff_options();
Tariff read_tariff(const Arguments& arguments);

/// What a command that records says afterwards.
struct Reporting {
  bool quiet = false;
  std::optional<std::string> file;
  report::Format format = report::Format::text;
  Tariff tariff;
};

/// These include the tariff's options.
std::vector<Option> reporting_options();
Reporting read_reporting(const Arguments& arguments, const recorder::Plan& plan);

}  // namespace jobmeter::cli
