#pragma once

#include <span>
#include <string>
#include <vector>

namespace poold::ctl {

struct ParameterTable {
  std::vector<std::string> names;
  std::vector<std::vector<std::string>> rows;  // At least one, each with a value for each name.
};

// Reads a table as people and spreadsheets save it. The names that the command may be asking for
// help to tell the header from a title above it. Throws std::invalid_argument.
ParameterTable read_table(const std::string& file, std::span<const std::string> wanted);

}  // namespace poold::ctl
