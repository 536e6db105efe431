#include "poolctl/batch/sweep.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "poolctl/arguments.h"
#include "poolctl/batch/placeholders.h"
#include "poolctl/session.h"

namespace poold::ctl {

Sweep::Sweep(std::vector<ParameterTable> tables) : tables_(std::move(tables)) {
  for (const ParameterTable& table : tables_) {
    for (const std::string& name : table.names) {
      if (find_name(names_, name))
        throw std::invalid_argument("there are two parameters named '" + name + "'");
      names_.push_back(name);
    }
    count_ *= table.rows.size();
    if (count_ > kMostItems)
      throw std::invalid_argument(fmt::format("a sweep can have at most {} tasks", kMostItems));
  }
}

std::optional<BatchItem> Sweep::next() {
  if (given_ == count_) return std::nullopt;
  BatchItem item{.number = given_ + 1};
  std::uint64_t items_per_row = count_;
  for (const ParameterTable& table : tables_) {
    items_per_row /= table.rows.size();
    const std::vector<std::string>& row = table.rows[given_ / items_per_row % table.rows.size()];
    item.values.insert(item.values.end(), row.begin(), row.end());
  }
  for (std::size_t i = 0; i < names_.size(); ++i)
    item.text += fmt::format("{}{}={}", i == 0 ? "" : " ", names_[i], item.values[i]);
  ++given_;
  return item;
}

ParameterTable parse_over(const std::string& text) {
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(utf8(text, "the parameter"), absl::MaxSplits('=', 1));
  const auto& [name, values] = parts;
  if (values.empty()) throw std::invalid_argument("write a parameter and its values as NAME=A,B,C");
  if (!looks_like_name(name)) {
    throw std::invalid_argument(
        "'" + name + "' is not a name: use letters, digits, '_' and '-', and start with a letter");
  }
  ParameterTable table{.names = {name}};
  for (const auto value : absl::StrSplit(values, ',')) table.rows.push_back({std::string(value)});
  return table;
}

}  // namespace poold::ctl
