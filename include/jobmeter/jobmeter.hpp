// jobmeter's C++ interface: scopes over the functions of jobmeter.h. It needs C++11.
#ifndef JOBMETER_JOBMETER_HPP
#define JOBMETER_JOBMETER_HPP

#include <jobmeter/jobmeter.h>

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

namespace jobmeter {

/// A name that has been looked up. Keep one to spare a hot loop the look-up.
class Name {
 public:
  Name(const char* text) noexcept : id_(jobmeter_intern(text)) {}
  Name(const std::string& text) noexcept : Name(text.c_str()) {}

  jobmeter_name id() const noexcept { return id_; }

 private:
  jobmeter_name id_;
};

/// A phase that lasts until the end of its scope, or until end().
class Phase {
 public:
  /// Begins inside the calling thread's innermost open phase.
  explicit Phase(Name name) noexcept : span_(jobmeter_begin(name.id())) {}

  /// Begins inside `parent`, or at the top if that is null, and stays out of the thread's nesting.
  /// This is the form for coroutines.
  Phase(Name name, const Phase* parent) noexcept
      : span_(jobmeter_begin_under(name.id(), parent != nullptr ? parent->span_ : 0)) {}

  Phase(Phase&& other) noexcept : span_(other.span_) { other.span_ = 0; }
  Phase(const Phase&) = delete;
  Phase& operator=(const Phase&) = delete;
  Phase& operator=(Phase&&) = delete;
  ~Phase() { end(); }

  /// Phases of different roles with the same id are the two sides of one call.
  void set_request(const std::string& id) const noexcept {
    jobmeter_set_request(span_, id.c_str());
  }

  void set_metadata(Name key, const std::string& value) const noexcept {
    jobmeter_set_metadata(span_, key.id(), value.c_str());
  }

  void end() noexcept {
    if (span_ != 0) jobmeter_end(span_);
    span_ = 0;
  }

 private:
  friend class Step;
  friend class Communication;
  explicit Phase(jobmeter_span span) noexcept : span_(span) {}

  jobmeter_span span_;
};

/// A phase named "step" that also numbers the steps.
class Step : public Phase {
 public:
  explicit Step(std::int64_t number = JOBMETER_NEXT_STEP) noexcept
      : Phase(jobmeter_begin_step(number)) {}
};

/// A phase that is communication: its time is not the rank's own.
class Communication : public Phase {
 public:
  enum Kind { collective = JOBMETER_COLLECTIVE, p2p = JOBMETER_P2P, wait = JOBMETER_WAIT };

  /// Among all ranks. `bytes` is negative if it is not known.
  explicit Communication(Name name, Kind kind = collective, std::int64_t bytes = -1) noexcept
      : Phase(name) {
    jobmeter_set_communication(span_, kind, 0, bytes);
  }

  /// Among the ranks that give the same `group`.
  Communication(Name name, Kind kind, std::int64_t bytes, Name group) noexcept : Phase(name) {
    jobmeter_set_communication(span_, kind, group.id(), bytes);
  }
};

/// Says which ranks do the same work as this one: those that give the same name.
inline void set_peer_group(const std::string& name) noexcept {
  jobmeter_set_peer_group(name.c_str());
}

/// Adds to a total of work done. Reports give its rate and its joules per unit.
template <typename Number>
void count(Name name, Number amount) noexcept {
  jobmeter_count(name.id(), static_cast<double>(amount));
}

/// Notes the present value of something.
template <typename Number>
void gauge(Name name, Number value) noexcept {
  jobmeter_gauge(name.id(), static_cast<double>(value));
}

#if defined(__cpp_exceptions)

/// Records until the end of its scope, or until stop(). Failures throw std::runtime_error.
class Session {
 public:
  /// Options are those of jobmeter_session_set(). With no output, the session joins the run that
  /// it is inside, or else records under the default name.
  explicit Session(const std::string& output = "",
                   std::initializer_list<std::pair<std::string, std::string>> options = {})
      : handle_(jobmeter_session_new(), jobmeter_session_free) {
    if (!output.empty()) check(jobmeter_session_set(handle_.get(), "output", output.c_str()));
    for (const auto& option : options) {
      check(jobmeter_session_set(handle_.get(), option.first.c_str(), option.second.c_str()));
    }
    check(jobmeter_session_start(handle_.get()));
  }

  /// Waits until all that has been recorded so far can be read from path().
  void flush() { check(jobmeter_session_flush(handle_.get())); }

  /// Unlike the destructor, this says so if the recording could not be completed.
  void stop() { check(jobmeter_session_stop(handle_.get())); }

  std::string path() const { return jobmeter_session_path(handle_.get()); }

 private:
  void check(int status) const {
    if (status != JOBMETER_OK) throw std::runtime_error(jobmeter_session_message(handle_.get()));
  }

  std::unique_ptr<jobmeter_session, void (*)(jobmeter_session*)> handle_;
};

#endif

}  // namespace jobmeter

#define JOBMETER_DETAIL_PHASE(literal, n)                      \
  static const ::jobmeter::Name jobmeter_name_##n("" literal); \
  const ::jobmeter::Phase jobmeter_phase_##n(jobmeter_name_##n)
#define JOBMETER_DETAIL_EXPAND(literal, n) JOBMETER_DETAIL_PHASE(literal, n)

/// Marks the rest of the scope as a phase. The name is a string literal, and is looked up once.
#define JOBMETER_PHASE(literal) JOBMETER_DETAIL_EXPAND(literal, __COUNTER__)

#endif
