// Telling how far an experiment has come: a bar on a terminal, and elsewhere a line for each run.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "experiment/runner/schedule.hpp"

namespace jobmeter::experiment::runner {

struct Console {
  std::function<void(const std::string&)> write;
  bool is_terminal = false;
  bool quiet = false;  ///< only warnings are written
};

class Progress {
 public:
  /// Both outlive it.
  Progress(const Console& console, const Schedule& schedule)
      : console_(console), schedule_(schedule) {}

  /// For a run that an earlier runner has finished.
  void recall(const Run& run);

  void begin(const Run& run);
  void tick();
  void end(const Run& run);

  /// Takes the bar away.
  void clear();

  void note(const std::string& text);
  void warn(const std::string& text);

 private:
  struct Mean {
    double sum = 0, count = 0;
  };

  double expected_s(const Run& run) const;
  std::string time_left(double spent_s) const;

  const Console& console_;
  const Schedule& schedule_;
  std::map<std::size_t, Mean> by_case_;
  Mean overall_;
  std::size_t finished_ = 0;
  double later_s_ = 0;  ///< expected of the runs after the next
  std::int64_t begun_ns_ = 0;
  std::string title_, bar_;
};

}  // namespace jobmeter::experiment::runner
