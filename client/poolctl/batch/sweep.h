#pragma once

#include "poolctl/batch/items.h"
#include "poolctl/batch/table.h"

namespace poold::ctl {

// Every combination of a row from each of some tables. The first table varies slowest. Functions
// throw std::invalid_argument.
class Sweep : public ItemSource {
 public:
  static constexpr std::uint64_t kMostItems = 10'000'000;

  explicit Sweep(std::vector<ParameterTable> tables);

  const std::vector<std::string>& names() const { return names_; }
  std::optional<BatchItem> next() override;
  std::optional<std::uint64_t> count() override { return count_; }

 private:
  const std::vector<ParameterTable> tables_;
  std::vector<std::string> names_;
  std::uint64_t count_ = 1;
  std::uint64_t given_ = 0;
};

// From "NAME=A,B,C", a table with one column.
ParameterTable parse_over(const std::string& text);

}  // namespace poold::ctl
