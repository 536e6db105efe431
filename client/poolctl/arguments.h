#pragma once

#include <google/protobuf/map.h>

#include <cstdint>
#include <string>

#include "common/posix.h"

// Reads the values on a command line. Functions throw std::invalid_argument.
namespace poold::ctl {

std::uint64_t parse_id(const std::string& text);
// Returns the text if it is UTF-8. The error calls it `what`.
const std::string& utf8(const std::string& text, std::string_view what);
// Also refuses an empty text, which mostly comes from a variable that is not set.
const std::string& required_text(const std::string& text);
// From "KEY=VALUE".
void add_label(google::protobuf::Map<std::string, std::string>& labels, const std::string& text);
// Opens a file that the user named, or with "-" standard input.
Fd open_input(const std::string& file);

}  // namespace poold::ctl
