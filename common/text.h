#pragma once

#include <string>
#include <string_view>

namespace poold {

bool is_utf8(std::string_view text);

// Text fit for a protobuf string: invalid bytes become U+FFFD, and a long text is cut short.
std::string as_message(std::string_view text);

// Text fit for one line of a terminal or log: control characters are shown as escapes.
std::string printable(std::string_view text);

// Whether a pool, handler or token may have this name. kNameRule says so in words.
bool is_valid_name(std::string_view name);
inline constexpr std::string_view kNameRule =
    "up to 64 letters, digits, '.', '_' and '-', starting with a letter or digit";

}  // namespace poold
