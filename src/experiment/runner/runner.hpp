// Running a plan, or the rest of it. Nothing here installs a signal handler.
#pragma once

#include <optional>
#include <string>

#include "experiment/results/results.hpp"
#include "experiment/runner/progress.hpp"
#include "experiment/runner/site.hpp"

namespace jobmeter::experiment::runner {

struct Request {
  Place place;
  bool force = false;                    ///< forget what the directory holds
  std::optional<std::string> expetator;  ///< the start of the name of a file in its layout
  Console console;
  Check check;  ///< what it throws comes out of run_plan(), after the clean-ups

  /// Is told the experiment before anything is called or run.
  std::function<void(const results::Experiment&)> on_opening;
};

/// The directory, if the user names none.
std::filesystem::path default_output(const Plan& plan);

/// Throws Error if it cannot go on. What has finished is kept, and its results are written.
results::Results run_plan(const Plan& plan, const Request& request);

/// What run_plan() would do, with nothing run or written.
std::string describe_plan(const Plan& plan, const Request& request);

}  // namespace jobmeter::experiment::runner
