#include "poolctl/batch/template.h"

#include <absl/strings/str_replace.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "poolctl/print.h"
#include "poolctl/session.h"

namespace poold::ctl {
namespace {

constexpr const char* kPlaceholder = "{}";
constexpr std::size_t kLongestName = 256;

const std::string& text_of(const BatchItem& item) {
  if (!is_utf8(item.text)) throw std::invalid_argument("it is not UTF-8");
  return item.text;
}

// Where a shell among the words would read its script from, as in `env bash -ec SCRIPT`.
std::optional<int> script_position(const v1::Command& command) {
  static const std::set<std::string> kShells{"sh", "bash", "dash", "zsh", "ksh", "ash", "fish"};
  bool after_shell = false;
  bool after_c = false;
  for (int i = 0; i < command.argv_size(); ++i) {
    const std::string& word = command.argv(i);
    if (after_c && !word.starts_with('-')) return i;
    after_c |= after_shell && word.starts_with('-') && !word.starts_with("--") &&
               word.find('c') != std::string::npos;
    after_shell |= kShells.contains(word.substr(word.rfind('/') + 1));
  }
  return after_c ? std::optional(command.argv_size()) : std::nullopt;
}

// Calls `visit` with each text that may have placeholders, apart from the arguments.
void for_each_option(v1::TaskSpec& spec, bool is_sweep, const auto& visit) {
  if (!spec.name().empty()) visit(*spec.mutable_name());
  if (!spec.key().empty()) visit(*spec.mutable_key());
  if (!spec.unique().empty()) visit(*spec.mutable_unique());
  for (auto& [key, value] : *spec.mutable_labels()) {
    if (is_sweep && key != "batch") visit(value);
  }
  if (spec.has_call()) return;
  v1::Command& command = *spec.mutable_command();
  if (is_sweep && command.cwd() != std::filesystem::current_path()) visit(*command.mutable_cwd());
  for (v1::File& file : *command.mutable_put()) visit(*file.mutable_path());
  for (std::string& path : *command.mutable_get()) visit(path);
  for (auto& [name, value] : *command.mutable_env()) {
    // A variable that is only passed on stays as it is.
    if (is_sweep && value != environment_or(name.c_str())) visit(value);
  }
}

void for_each_braces(const std::string& word, const std::function<void(const Braces&)>& visit) {
  replace_braces(word, [&](const Braces& braces) {
    if (!braces.is_doubled) visit(braces);
    return std::nullopt;
  });
}

// {1}, {.} and the like, which other tools fill in.
void warn_of_foreign_placeholders(const v1::Command& command, std::span<const std::string> names) {
  std::set<std::string_view> found;
  for (const std::string& word : command.argv()) {
    for_each_braces(word, [&](const Braces& braces) {
      const std::string_view inside = braces.inside;
      if (!braces.follows_dollar && !inside.empty() && !find_name(names, inside) &&
          inside.find_first_not_of("0123456789./#%") == std::string_view::npos) {
        found.insert(inside);
      }
    });
  }
  for (const std::string_view inside : found) {
    warn("{{{}}} is not a placeholder, and is passed on as it is; use {}", inside,
         names.empty() ? "{} for the item" : "{" + names.front() + "} for a parameter");
  }
}

void cut_to_name(std::string& text) {
  constexpr std::string_view kEllipsis = "...";
  if (text.size() <= kLongestName) return;
  text.resize(kLongestName - kEllipsis.size());
  while (!is_utf8(text)) text.pop_back();
  text += kEllipsis;
}

}  // namespace

ItemTemplate::ItemTemplate(v1::TaskSpec spec, std::vector<std::string> names)
    : spec_(std::move(spec)),
      names_(std::move(names)),
      name_has_placeholder_(has_placeholder(spec_.name())) {
  if (!spec_.unique().empty() && !has_placeholder(spec_.unique())) {
    throw std::invalid_argument(
        fmt::format("--unique needs {} in a batch, or all its items would be one task",
                    is_sweep() ? "a {NAME}" : "{}"));
  }
  if (!spec_.has_call()) prepare_command();
  // An unknown name is refused now, and not once for each item.
  if (is_sweep()) spec_for({.values = names_});
}

void ItemTemplate::prepare_command() {
  v1::Command& command = *spec_.mutable_command();
  const bool is_shell_string = !command.shell().empty();
  if (is_shell_string) {
    for (const std::string& word : std::initializer_list<std::string>{
             command.bash() ? "/bin/bash" : "/bin/sh", "-c", "--", command.shell(), "sh"})
      command.add_argv(word);
    command.clear_shell();
    command.clear_bash();
  }
  if (command.argv().empty()) {
    if (!is_sweep()) return;
    throw std::invalid_argument(
        "say what to run with one of: -- PROGRAM {NAME}..., --shell STRING, --handler NAME");
  }
  script_ = script_position(command);
  bool is_used = false;
  for (int i = 0; i < command.argv_size(); ++i) {
    if (i == script_) {
      check_script(command.argv(i));
    } else {
      is_used |= has_placeholder(command.argv(i));
    }
  }
  for (const auto& [name, value] : command.env()) {
    is_used |= is_sweep() && !is_shell_string && value != environment_or(name.c_str()) &&
               has_placeholder(value);
  }
  appends_item_ = !is_used;
  // What is appended would be the script itself.
  if (appends_item_ && script_ == command.argv_size()) check_script(kPlaceholder);
  warn_of_foreign_placeholders(command, names_);
}

// Any other braces in a script are the shell's.
void ItemTemplate::check_script(const std::string& script) const {
  bool has_item = script.find(kPlaceholder) != std::string::npos;
  // But a script with no way to read the values most likely has a mistyped name.
  const bool reads_values = !is_sweep() || script.find('$') != std::string::npos;
  for_each_braces(script, [&](const Braces& braces) {
    has_item |= !braces.follows_dollar && find_name(names_, braces.inside);
    has_item |= !reads_values && looks_like_name(braces.inside);
  });
  if (!has_item) return;
  throw std::invalid_argument(
      is_sweep()
          ? R"(a value put in a shell's script would be run as code; use --shell with "$1", "$2" and so on for the values, or pass one with --env 'NAME={NAME}')"
          : R"(an item put in a shell's script would be run as code; use --shell with "$1" for the item)");
}

bool ItemTemplate::has_placeholder(const std::string& word) const {
  if (!is_sweep()) return word.find(kPlaceholder) != std::string::npos;
  bool has_one = false;
  for_each_braces(word,
                  [&](const Braces& braces) { has_one |= parameter_for(braces).has_value(); });
  return has_one;
}

// Nothing if the braces are plain text.
std::optional<std::size_t> ItemTemplate::parameter_for(const Braces& braces) const {
  if (braces.inside.empty() && names_.size() == 1) return 0;
  const std::optional<std::size_t> found = find_name(names_, braces.inside);
  if (found || braces.follows_dollar || !(braces.inside.empty() || looks_like_name(braces.inside)))
    return found;
  throw std::invalid_argument(
      fmt::format("there is no parameter {{{0}}}, only {{{1}}}; for braces that are plain text, "
                  "write {{{{{0}}}}}",
                  braces.inside, fmt::join(names_, "}, {")));
}

std::string ItemTemplate::filled(const std::string& word, const BatchItem& item) const {
  if (!is_sweep())
    return has_placeholder(word) ? absl::StrReplaceAll(word, {{kPlaceholder, text_of(item)}})
                                 : word;
  return replace_braces(word, [&](const Braces& braces) -> std::optional<std::string> {
    if (braces.is_doubled) {
      const bool is_escape = braces.inside.empty() || looks_like_name(braces.inside) ||
                             find_name(names_, braces.inside);
      return is_escape ? std::optional(fmt::format("{{{}}}", braces.inside)) : std::nullopt;
    }
    const std::optional<std::size_t> parameter = parameter_for(braces);
    return parameter ? std::optional(item.values[*parameter]) : std::nullopt;
  });
}

v1::TaskSpec ItemTemplate::spec_for(const BatchItem& item) const {
  v1::TaskSpec spec = spec_;
  if (!spec.request_id().empty())
    spec.set_request_id(fmt::format("{}-{}", spec.request_id(), item.number));
  for_each_option(spec, is_sweep(), [&](std::string& word) { word = filled(word, item); });
  if (is_sweep() && !name_has_placeholder_)
    spec.set_name(spec.name().empty() ? item.text : spec.name() + " " + item.text);
  if (!spec.name().empty()) cut_to_name(*spec.mutable_name());
  if (spec.has_call()) {
    spec.mutable_call()->set_payload(is_sweep() ? parameters_as_json(names_, item) : item.text);
    return spec;
  }
  v1::Command& command = *spec.mutable_command();
  if (command.argv().empty()) command.set_shell(text_of(item));
  for (int i = 0; i < command.argv_size(); ++i) {
    if (i != script_) command.set_argv(i, filled(command.argv(i), item));
  }
  if (appends_item_ && !is_sweep()) command.add_argv(text_of(item));
  if (appends_item_) command.mutable_argv()->Add(item.values.begin(), item.values.end());
  return spec;
}

v1::TaskSpec ItemTemplate::without_parameters(const v1::TaskSpec& given,
                                              const std::string& cwd) const {
  v1::TaskSpec spec = given;
  for_each_option(spec, is_sweep(),
                  [&](std::string& word) { word = has_placeholder(word) ? "" : filled(word, {}); });
  v1::Command& command = *spec.mutable_command();
  if (command.cwd().empty()) command.set_cwd(cwd);
  for (const auto& [name, value] : given.command().env()) {
    if (!value.empty() && command.env().at(name).empty()) command.mutable_env()->erase(name);
  }
  return spec;
}

std::vector<std::string> names_asked_for(v1::TaskSpec spec) {
  std::vector<std::string> names;
  const auto collect = [&](const std::string& word) {
    for_each_braces(word, [&](const Braces& braces) {
      if (!braces.inside.empty()) names.emplace_back(braces.inside);
    });
  };
  for_each_option(spec, /*is_sweep=*/true, collect);
  std::ranges::for_each(spec.command().argv(), collect);
  return names;
}

std::string parameters_as_json(std::span<const std::string> names, const BatchItem& item) {
  nlohmann::ordered_json object;
  for (std::size_t i = 0; i < names.size(); ++i) object[names[i]] = item.values[i];
  return object.dump();
}

}  // namespace poold::ctl
