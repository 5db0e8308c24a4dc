// Options that several commands have, and what they turn into.
#pragma once

#include <initializer_list>
#include <vector>

#include "analysis/summarize.hpp"
#include "cli/arguments.hpp"
#include "recorder/destination.hpp"

namespace jobmeter::cli {

std::vector<Option> joined(std::initializer_list<std::vector<Option>> groups);

std::vector<Option> sensor_options();
sensors::Options read_sensor_options(const Arguments& arguments);

/// These include the sensors' options.
std::vector<Option> recording_options();
recorder::Plan read_plan(const Arguments& arguments, const std::string& program);

std::vector<Option> tariff_options();
Tariff read_tariff(const Arguments& arguments);

}  // namespace jobmeter::cli
