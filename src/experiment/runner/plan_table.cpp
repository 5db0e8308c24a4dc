#include "experiment/runner/plan_table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "os/text.hpp"
#include "os/typed.hpp"

namespace jobmeter::experiment::runner {

std::string normal_key(std::string_view key) {
  std::string name = lower_case(key);
  std::ranges::replace(name, '_', '-');
  return name;
}

PlanSource::PlanSource(std::string_view text, std::string file) : file_(std::move(file)) {
  for (const char byte : text.substr(text.starts_with("\ufeff") ? 3 : 0)) {
    if ((byte & 0xc0) != 0x80) characters_ += byte;
    if (byte == '\n') line_starts_.push_back(characters_.size());
  }
}

std::string PlanSource::spelling(const toml::node& number) const {
  const toml::source_position begin = number.source().begin;
  const std::size_t first = line_starts_.at(begin.line - 1) + begin.column - 1;
  std::string typed = characters_.substr(
      first, characters_.find_first_not_of("0123456789_.+-eEinfa", first) - first);
  std::erase(typed, '_');
  return typed;
}

PlanTable::PlanTable(const toml::table& table, const PlanSource& source, std::string title,
                     const std::vector<std::string>& keys)
    : table_(table), source_(source), title_(std::move(title)) {
  for (const auto& [key, node] : table) {
    const std::string name = normal_key(key.str());
    if (std::ranges::count(keys, name) == 0) {
      if (std::ranges::count(kTopKeys, name) > 0 && !source.file().empty())
        refuse(node, key.str(),
               title_ + " has no such key; move it to the top, above every [table]");
      refuse(node, key.str(),
             fmt::format("{} has no such key{}", title_,
                         suggest(name, keys, fmt::format("; use {}", fmt::join(keys, ", ")))));
    }
    if (!nodes_.emplace(name, &node).second) refuse(node, key.str(), "it is given twice; keep one");
  }
}

const toml::node* PlanTable::find(const std::string& key) const {
  const auto found = nodes_.find(key);
  return found != nodes_.end() ? found->second : nullptr;
}

void PlanTable::require(const std::string& key, std::string_view example) const {
  const toml::node* node = find(key);
  if (node == nullptr || node->value<std::string_view>() == "")
    refuse(key, fmt::format("{} needs it; add {} = {}", title_, key, example));
}

std::string PlanTable::text(const std::string& key) const {
  const toml::node* node = find(key);
  if (node == nullptr) return "";
  if (!node->is_string()) refuse(key, "it takes one text; write that in quotes");
  return values(*node, key).front();
}

bool PlanTable::flag(const std::string& key) const {
  const toml::node* node = find(key);
  if (node != nullptr && !node->is_boolean())
    refuse(key, "it is on or off; write true or false, without quotes");
  return node != nullptr && node->value_or(false);
}

std::int64_t PlanTable::duration_ns(const std::string& key) const {
  const toml::node* node = find(key);
  if (node == nullptr) return 0;
  if (node->is_array()) refuse(key, R"(it takes one duration; write it like "2s")");
  const std::string typed = values(*node, key).front();
  if (node->value<double>() == 0.0 || typed == "0" || typed == "0s") return 0;
  return checked(*node, key, [&] { return parse_duration_ns(typed); });
}

std::int64_t PlanTable::count(const std::string& key, std::int64_t least) const {
  const toml::node* node = find(key);
  if (node == nullptr) return least;
  const std::int64_t number = node->value_exact<std::int64_t>().value_or(-1);
  if (number < least || number > 100'000)
    refuse(key,
           fmt::format("it counts runs; write a whole number from {} to 100000, without quotes",
                       least));
  return number;
}

std::vector<const toml::table*> PlanTable::tables(const std::string& key) const {
  const toml::node* node = find(key);
  if (node == nullptr) return {};
  if (node->is_table()) return {node->as_table()};
  if (!node->is_array_of_tables())
    refuse(key, fmt::format("it is a table; write [[{}]] above its keys", key));
  std::vector<const toml::table*> all;
  for (const toml::node& item : *node->as_array()) all.push_back(item.as_table());
  return all;
}

std::vector<std::string> PlanTable::values(const toml::node& node, std::string_view key) const {
  const auto spell = [&](const toml::node& item) {
    if (const auto* flag = item.as_boolean()) return fmt::format("{}", flag->get());
    if (const auto* whole = item.as_integer()) return std::to_string(whole->get());
    if (item.is_floating_point()) return source_.spelling(item);
    if (!item.is_string()) refuse(item, key, "this is no text or number; put the value in quotes");
    const std::string& text = item.as_string()->get();
    if (text.find('\0') != std::string::npos) refuse(item, key, "it holds a NUL; leave that out");
    return text;
  };
  if (!node.is_array()) return {spell(node)};
  std::vector<std::string> all;
  for (const toml::node& item : *node.as_array()) all.push_back(spell(item));
  return all;
}

void PlanTable::refuse(const toml::node& node, std::string_view key,
                       std::string_view problem) const {
  throw Error(source_.file().empty() ? fmt::format("{}: {}", key, problem)
                                     : fmt::format("{}:{}: {}: {}", source_.file(),
                                                   node.source().begin.line, key, problem));
}

void PlanTable::refuse(const std::string& key, std::string_view problem) const {
  const toml::node* node = find(key);
  refuse(node != nullptr ? *node : table_, key, problem);
}

}  // namespace jobmeter::experiment::runner
