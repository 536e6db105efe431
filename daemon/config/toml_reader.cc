#include "config/toml_reader.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <set>

#include "common/text.h"
#include "common/units.h"

namespace poold::config {
namespace {

// A complaint that already says where it is.
struct LocatedError : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

void locate_errors(const std::string& place, const std::function<void()>& action) {
  try {
    action();
  } catch (const LocatedError&) {
    throw;
  } catch (const std::invalid_argument& error) {
    throw LocatedError(fmt::format("{}: {}", place, error.what()));
  }
}

}  // namespace

std::string text_of(const toml::node& node) {
  if (const auto* number = node.as_integer()) return std::to_string(number->get());
  if (const auto* truth = node.as_boolean()) return truth->get() ? "true" : "false";
  if (!node.is_string())
    throw std::invalid_argument("expected a string, a whole number or a boolean");
  std::string text = node.as_string()->get();
  if (text.find('\0') != std::string::npos) throw std::invalid_argument("the value contains NUL");
  return text;
}

std::vector<std::string> list_of(const toml::node& node) {
  if (!node.is_array()) throw std::invalid_argument(R"(expected a list, like ["a", "b"])");
  std::vector<std::string> list;
  for (const toml::node& item : *node.as_array()) list.push_back(text_of(item));
  return list;
}

ValueReader into_count(std::uint64_t& value, std::uint64_t least) {
  return into(value, [least](const std::string& text) {
    const std::uint64_t number = parse_number(text);
    if (number < least) throw std::invalid_argument(fmt::format("must be at least {}", least));
    return number;
  });
}

ValueReader into_size(std::uint64_t& value, std::uint64_t most) {
  return into(value, [most](const std::string& text) {
    const std::uint64_t bytes = parse_size(text);
    if (bytes > most) throw std::invalid_argument("must be at most " + format_size(most));
    return bytes;
  });
}

ValueReader into_list(std::vector<std::string>& value) {
  return [&value](const toml::node& node) { value = list_of(node); };
}

void TomlReader::read_keys(const toml::node& table, const Keys& keys) {
  std::set<std::string> seen;
  read_entries(table, [&](const std::string& key, const toml::node& value) {
    const auto known = keys.find(absl::AsciiStrToLower(key));
    if (known == keys.end()) {
      std::vector<std::string> names;
      for (const auto& [name, reader] : keys) names.push_back(name);
      throw std::invalid_argument(fmt::format("unknown key; here are {}", fmt::join(names, ", ")));
    }
    if (!seen.insert(known->first).second) throw std::invalid_argument("the key is given twice");
    known->second(value);
  });
}

void TomlReader::read_entries(const toml::node& table, const EntryReader& read) {
  if (!table.is_table()) throw std::invalid_argument("expected a table");
  for (const auto& entry : *table.as_table()) {
    const std::string key(entry.first.str());
    key_path_.push_back(printable(key));
    locate_errors(place_of(entry.second), [&] { read(key, entry.second); });
    key_path_.pop_back();
  }
}

ValueReader TomlReader::into_path(std::filesystem::path& value) const {
  return into(value, [this](const std::string& text) {
    if (text.empty()) throw std::invalid_argument("the path is empty");
    if (text.starts_with('~'))
      throw std::invalid_argument("~ is not expanded; write the whole path");
    return (folder() / text).lexically_normal();
  });
}

ValueReader TomlReader::table_of(Keys keys) {
  return [this, keys = std::move(keys)](const toml::node& node) { read_keys(node, keys); };
}

void TomlReader::check_later(const toml::node& node, std::function<void()> check) {
  later_checks_.emplace_back(
      [place = place_of(node), check = std::move(check)] { locate_errors(place, check); });
}

void TomlReader::run_later_checks() const {
  for (const auto& check : later_checks_) check();
}

std::string TomlReader::place_of(const toml::node& node) const {
  return fmt::format("{}:{}: {}", file_.string(), node.source().begin.line,
                     fmt::join(key_path_, "."));
}

}  // namespace poold::config
