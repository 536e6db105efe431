#include "console/files.h"

#include <array>

// Has the assembler copy a file in between the symbols NAME_begin and NAME_end.
// clang-format off
#define POOLD_EMBED(name, file)                   \
  asm(".pushsection .rodata\n"                    \
      #name "_begin:\n"                           \
      ".incbin \"" POOLD_BUNDLE "/" file "\"\n"   \
      #name "_end:\n"                             \
      ".popsection");                             \
  extern "C" const char name##_begin[], name##_end[]
// clang-format on

POOLD_EMBED(poold_console_page, "index.html.gz");
POOLD_EMBED(poold_console_script, "console.js.gz");
POOLD_EMBED(poold_console_style, "console.css.gz");

namespace poold::console {

std::span<const File> files() {
  static const std::array all{
      File{"/", "text/html; charset=utf-8", {poold_console_page_begin, poold_console_page_end}},
      File{"/console.js",
           "text/javascript; charset=utf-8",
           {poold_console_script_begin, poold_console_script_end}},
      File{"/console.css",
           "text/css; charset=utf-8",
           {poold_console_style_begin, poold_console_style_end}},
  };
  return all;
}

}  // namespace poold::console
