#pragma once

#include <string>
#include <vector>

#include "poold/v1/task.pb.h"

// What `list` can show of a task.
namespace poold::ctl {

class Columns {
 public:
  // From "id,name,state". Throws std::invalid_argument.
  explicit Columns(const std::string& names);

  const std::vector<std::string>& names() const { return names_; }
  // For people, with long texts cut to `widest`.
  std::vector<std::string> cells_of(const v1::Task& task, std::size_t widest) const;
  // For a spreadsheet: whole, and with times in seconds.
  std::vector<std::string> values_of(const v1::Task& task) const;

 private:
  std::vector<std::string> names_;
  std::vector<std::string (*)(const v1::Task&)> texts_;
};

// "id, name, ...".
std::string all_column_names();

}  // namespace poold::ctl
