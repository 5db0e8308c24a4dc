#include "report/stragglers/stragglers.hpp"

namespace jobmeter::report {

std::string render_text(const Stragglers& stragglers, const Style& /*style*/,
                        ScoreChoice /*scores*/) {
  return stragglers.verdict.message;
}
std::string render_json(const Stragglers& stragglers, ScoreChoice /*scores*/) {
  return stragglers.verdict.kind;
}

}  // namespace jobmeter::report
