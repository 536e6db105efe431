#pragma once

#include <toml++/toml.h>

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

// Reads the keys of a TOML file, and says where a bad one is. It knows no key of its own.
namespace poold::config {

// Takes one key's value, or throws std::invalid_argument.
using ValueReader = std::function<void(const toml::node&)>;
// The keys that a table may have, in small letters.
using Keys = std::map<std::string, ValueReader>;

// Values are read as text, so that they go through the same parsers as flags do.
std::string text_of(const toml::node& node);
std::vector<std::string> list_of(const toml::node& node);

template <class Value, class Parse>
ValueReader into(Value& value, Parse parse) {
  return [&value, parse](const toml::node& node) { value = parse(text_of(node)); };
}
ValueReader into_count(std::uint64_t& value, std::uint64_t least = 0);
ValueReader into_size(std::uint64_t& value, std::uint64_t most = UINT64_MAX);
ValueReader into_list(std::vector<std::string>& value);

// Walks tables, and adds the file, the line and the key to each complaint.
class TomlReader {
 public:
  using EntryReader = std::function<void(const std::string& key, const toml::node&)>;

  explicit TomlReader(std::filesystem::path file) : file_(std::move(file)) {}

  // Where relative paths start.
  std::filesystem::path folder() const { return file_.parent_path(); }

  // For a table with known keys, which may be in any letter case.
  void read_keys(const toml::node& table, const Keys& keys);
  // For a table whose keys the user chooses.
  void read_entries(const toml::node& table, const EntryReader& read);

  ValueReader into_path(std::filesystem::path& value) const;
  ValueReader table_of(Keys keys);

  // Leaves a check of the current key until the whole file has been read.
  void check_later(const toml::node& node, std::function<void()> check);
  void run_later_checks() const;

 private:
  std::string place_of(const toml::node& node) const;

  const std::filesystem::path file_;
  std::vector<std::string> key_path_;
  std::vector<std::function<void()>> later_checks_;
};

}  // namespace poold::config
