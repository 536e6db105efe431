// The console's files, as the build has bundled them into the program.
#pragma once

#include <span>
#include <string_view>

namespace poold::console {

struct File {
  // As in a URL, such as "/console.js".
  std::string_view path;
  std::string_view content_type;
  std::string_view gzipped;
};

// They last as long as the program. Any thread may call this.
std::span<const File> files();

}  // namespace poold::console
