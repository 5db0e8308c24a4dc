#include "annotate/names.hpp"

#include <jobmeter/jobmeter.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "annotate/attachment.hpp"
#include "protocol/ticket.hpp"

namespace jobmeter::annotate {
namespace {

constexpr std::size_t kBuckets = std::size_t{1} << 18;
static_assert(kBuckets > std::size_t{2} * protocol::kMostNames);

// Pages of these that are never touched cost nothing. Entries are only ever added, so a look-up
// needs no lock.
char text[protocol::kNamesBytes];
std::uint32_t offsets[protocol::kMostNames + 1];
std::atomic<jobmeter_name> buckets[kBuckets];
std::size_t text_bytes = 0;
jobmeter_name name_count = 0;

struct Place {
  std::atomic<jobmeter_name>* bucket;
  jobmeter_name id;  ///< 0 if the name is not there yet
};

/// `name` is followed by a NUL.
Place find(std::string_view name) {
  for (std::uint64_t probe = protocol::hash_text(name);; ++probe) {
    std::atomic<jobmeter_name>& bucket = buckets[probe % kBuckets];
    const jobmeter_name id = bucket.load(std::memory_order_acquire);
    if (id == 0 || std::strcmp(text + offsets[id], name.data()) == 0) return {&bucket, id};
  }
}

jobmeter_name add(std::string_view name) {
  const Guard guard;
  const Place place = find(name);
  if (place.id != 0) return place.id;
  if (name_count == protocol::kMostNames || name.size() >= sizeof text - text_bytes) return 0;
  offsets[++name_count] = static_cast<std::uint32_t>(text_bytes);
  std::memcpy(text + text_bytes, name.data(), name.size() + 1);
  text_bytes += name.size() + 1;
  publish_names();
  place.bucket->store(name_count, std::memory_order_release);
  return name_count;
}

}  // namespace

std::size_t copy_names(const protocol::Arena& arena, std::size_t copied) {
  const std::size_t size = std::min(text_bytes, arena.names_capacity());
  std::memcpy(arena.names() + copied, text + copied, size - copied);
  arena.header().names_bytes.store(static_cast<std::uint32_t>(size), std::memory_order_release);
  return size;
}

}  // namespace jobmeter::annotate

jobmeter_name jobmeter_intern(const char* text) {
  using namespace jobmeter;
  if (text == nullptr) return 0;
  const std::string_view name(text, strnlen(text, protocol::kLongestName + 1));
  if (name.size() > protocol::kLongestName) return 0;
  const jobmeter_name id = annotate::find(name).id;
  return id != 0 ? id : annotate::add(name);
}
