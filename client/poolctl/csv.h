#pragma once

#include <string>
#include <vector>

namespace poold::ctl {

// One row of CSV (RFC 4180) in UTF-8, with its line end. A cell that a spreadsheet would take for a
// formula gets a leading apostrophe, and control characters are shown as escapes.
std::string csv_row(const std::vector<std::string>& cells);

}  // namespace poold::ctl
