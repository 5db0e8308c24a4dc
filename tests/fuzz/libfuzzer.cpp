// Usage: FUZZ_TARGET=NAME fuzz [libFuzzer's options] DIRECTORY or FILE...
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "targets/target.hpp"

extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t capacity);

namespace {

using namespace jobmeter::fuzz;

const Target& chosen_target() {
  static const Target target = [] {
    const char* name = std::getenv("FUZZ_TARGET");
    const std::vector<Target> all = all_targets();
    const auto found = std::ranges::find(all, name != nullptr ? name : "", &Target::name);
    expect(found != all.end(), "FUZZ_TARGET names a target");
    return *found;
  }();
  return target;
}

std::string change_blindly(std::string bytes) {
  const std::size_t size = bytes.size();
  bytes.resize(2 * size + 16);
  bytes.resize(LLVMFuzzerMutate(bytes.data(), size, bytes.size()));
  return bytes;
}

}  // namespace

#pragma GCC visibility push(default)

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  accepts(chosen_target(), {data, size});
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t capacity,
                                               unsigned seed) {
  Mutation mutation{change_blindly, std::mt19937_64(seed)};
  const auto mutate = chosen_target().mutate;
  if (mutate == nullptr || mutation.below(3) == 0) return LLVMFuzzerMutate(data, size, capacity);
  return mutate({data, size}, mutation).copy(data, capacity);
}

#pragma GCC visibility pop
