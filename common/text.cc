#include "common/text.h"

#include <fmt/format.h>
#include <utf8.h>

#include <algorithm>
#include <cctype>
#include <iterator>

namespace poold {
namespace {

std::string repaired(std::string_view text) {
  if (is_utf8(text)) return std::string(text);
  // The library throws on a sequence cut off by the end of the text, so give it a clean end.
  const std::string padded = std::string(text) + ' ';
  std::string valid;
  utf8::replace_invalid(padded.begin(), padded.end(), std::back_inserter(valid));
  if (valid.ends_with(' ')) valid.pop_back();
  return valid;
}

bool reorders_text(char32_t c) {
  return (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

}  // namespace

bool is_utf8(std::string_view text) { return utf8::is_valid(text.begin(), text.end()); }

std::string as_message(std::string_view text) {
  // Errors travel three times over in 8 KiB of gRPC metadata, once percent-encoded.
  constexpr std::size_t kLongest = 1000;
  return text.size() <= kLongest ? repaired(text) : repaired(text.substr(0, kLongest)) + "...";
}

std::string printable(std::string_view text) {
  const std::string valid = repaired(text);
  std::string shown;
  for (auto next = valid.begin(); next != valid.end();) {
    const std::uint32_t c = utf8::unchecked::next(next);
    if (c == '\n') {
      shown += "\\n";
    } else if (c == '\t') {
      shown += "\\t";
    } else if (c < 0x20 || (c >= 0x7f && c < 0xa0)) {
      shown += fmt::format("\\x{:02x}", c);
    } else if (reorders_text(c)) {
      shown += fmt::format("\\u{:04x}", c);
    } else {
      utf8::unchecked::append(c, std::back_inserter(shown));
    }
  }
  return shown;
}

bool is_valid_name(std::string_view name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-';
  };
  return !name.empty() && name.size() <= 64 &&
         std::isalnum(static_cast<unsigned char>(name[0])) != 0 &&
         std::all_of(name.begin(), name.end(), allowed);
}

}  // namespace poold
