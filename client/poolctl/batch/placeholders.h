#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// Text in braces, as in "out-{lr}.txt".
namespace poold::ctl {

struct Braces {
  std::string_view inside;
  bool follows_dollar = false;  // As in a shell's ${HOME}.
  bool is_doubled = false;      // As in {{NAME}}.
};

// Replaces each innermost pair of braces for which `replace` gives something, along with a second
// pair around it. What is put in is not looked at again.
std::string replace_braces(std::string_view text,
                           const std::function<std::optional<std::string>(const Braces&)>& replace);

bool looks_like_name(std::string_view text);
// In any letter case.
std::optional<std::size_t> find_name(std::span<const std::string> names, std::string_view name);

}  // namespace poold::ctl
