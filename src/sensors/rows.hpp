#pragma once

#include <map>
#include <string>
#include <string_view>

namespace jobmeter::sensors {

/// What a sensor keeps for each row of a kernel table. Rows come and go, so they are found by name.
template <typename Row>
class Rows {
 public:
  /// `make` is called when the name is new.
  template <typename Make>
  Row& find(std::string_view name, Make make) {
    auto found = rows_.find(name);
    if (found == rows_.end()) found = rows_.emplace(name, make()).first;
    return found->second;
  }

  std::size_t size() const { return rows_.size(); }

 private:
  std::map<std::string, Row, std::less<>> rows_;
};

}  // namespace jobmeter::sensors
