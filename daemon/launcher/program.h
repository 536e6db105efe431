#pragma once

#include <string>
#include <vector>

#include "common/units.h"

namespace poold::launcher {

struct Invocation {
  std::vector<std::string> argv;  // The first is looked up in the server's PATH.
  std::vector<std::string> environment;
  std::string input;
  Duration timeout{};
};

// Runs a program to its end, and returns its standard output. Unless it succeeds in time, this
// throws std::runtime_error with one line that says why.
std::string run_program(Invocation invocation);

// The last few lines that are not empty, as one short line of plain text.
std::string last_words(std::string_view output, std::size_t lines);

}  // namespace poold::launcher
