#include "poolctl/batch/placeholders.h"

#include <absl/strings/ascii.h>

#include <algorithm>

namespace poold::ctl {

std::string replace_braces(
    std::string_view text,
    const std::function<std::optional<std::string>(const Braces&)>& replace) {
  std::string result;
  std::size_t copied = 0;
  for (std::size_t open = text.find('{'); open != std::string_view::npos;
       open = text.find('{', open + 1)) {
    const std::size_t close = text.find_first_of("{}", open + 1);
    if (close == std::string_view::npos || text[close] == '{') continue;
    const std::string_view before = text.substr(copied, open - copied);
    const Braces braces{text.substr(open + 1, close - open - 1), before.ends_with('$'),
                        before.ends_with('{') && text.substr(close).starts_with("}}")};
    if (const std::optional<std::string> replacement = replace(braces)) {
      result.append(before.substr(0, before.size() - braces.is_doubled)).append(*replacement);
      copied = close + 1 + braces.is_doubled;
    }
  }
  return result.append(text.substr(copied));
}

bool looks_like_name(std::string_view text) {
  const auto is_allowed = [](unsigned char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-' || c >= 0x80;
  };
  return !text.empty() && !absl::ascii_isdigit(text[0]) && text[0] != '-' &&
         std::ranges::all_of(text, is_allowed);
}

std::optional<std::size_t> find_name(std::span<const std::string> names, std::string_view name) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (std::ranges::equal(names[i], name, {}, &absl::ascii_tolower, &absl::ascii_tolower))
      return i;
  }
  return std::nullopt;
}

}  // namespace poold::ctl
