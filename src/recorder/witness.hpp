// Tells a signal that was sent to the wrapper alone from one that its command got as well.
//
// Ctrl-C, `kill -- -PGID` and batch systems signal many processes at once, and nothing in the
// signal says so. The witness is an idle child in the same process group: what it got too, the
// command got.
#pragma once

#include "os/file.hpp"

namespace jobmeter::recorder {

class Witness {
 public:
  /// The signals in question must be blocked already.
  Witness();
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;
  ~Witness();

  /// Waits a moment for the signal to reach the witness, and clears it there.
  bool also_got(int signal);

  int pid() const { return pid_; }

  /// It was killed, and has been reaped.
  void forget() { pid_ = -1; }

 private:
  os::Fd socket_;
  int pid_ = -1;
};

}  // namespace jobmeter::recorder
