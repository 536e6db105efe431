#include "poolctl/batch_items.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <array>
#include <set>

#include "common/posix.h"
#include "common/text.h"
#include "common/units.h"

namespace poold::ctl {
namespace {

constexpr const char* kPlaceholder = "{}";

bool has_placeholder(const std::string& word) {
  return word.find(kPlaceholder) != std::string::npos;
}

const std::string& text_of(const ItemReader::Item& item) {
  if (!is_utf8(item.text)) throw std::invalid_argument("it is not UTF-8");
  return item.text;
}

void fill_in(std::string& word, const ItemReader::Item& item) {
  if (has_placeholder(word)) absl::StrReplaceAll({{kPlaceholder, text_of(item)}}, &word);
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

}  // namespace

std::optional<ItemReader::Item> ItemReader::next() {
  while (std::optional<std::string> text = next_piece()) {
    ++line_;
    if (separator_ == '\n') clean(*text);
    if (!text->empty()) return Item{line_, std::move(*text)};
  }
  return std::nullopt;
}

void ItemReader::clean(std::string& line) const {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (line_ == 1 && (line.starts_with("\xff\xfe") || line.starts_with("\xfe\xff"))) {
    throw std::invalid_argument("the input is UTF-16; save it as UTF-8");
  }
  if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
  while (line.ends_with('\r')) line.pop_back();
  if (line.find('\r') != std::string::npos) {
    throw std::invalid_argument(
        fmt::format("line {} has a carriage return inside it; end lines with LF or CRLF", line_));
  }
  if (line.find('\0') != std::string::npos) {
    throw std::invalid_argument(
        fmt::format("line {} contains NUL; for items that end with it, use -0", line_));
  }
  if (line.find_first_not_of(" \t") == std::string::npos) line.clear();
}

std::optional<std::string> ItemReader::next_piece() {
  for (std::size_t searched = start_;;) {
    const std::size_t end = buffer_.find(separator_, searched);
    if (std::min(end, buffer_.size()) - start_ > longest_) {
      throw std::invalid_argument(
          fmt::format("line {} is longer than limits.max_payload_bytes ({})", line_ + 1,
                      format_size(longest_)));
    }
    if (end != std::string::npos) {
      const std::size_t start = std::exchange(start_, end + 1);
      return buffer_.substr(start, end - start);
    }
    buffer_.erase(0, std::exchange(start_, 0));
    searched = buffer_.size();
    std::array<char, 65536> bytes;
    before_read_();
    const std::size_t size = read_some(fd_, bytes, "cannot read the input");
    if (size == 0)
      return buffer_.empty() ? std::nullopt : std::optional(std::exchange(buffer_, {}));
    buffer_.append(bytes.data(), size);
  }
}

ItemTemplate::ItemTemplate(v1::TaskSpec spec) : spec_(std::move(spec)) {
  if (!spec_.unique().empty() && !has_placeholder(spec_.unique())) {
    throw std::invalid_argument("--unique needs {} in a batch, or all its items would be one task");
  }
  if (spec_.has_call()) return;
  v1::Command& command = *spec_.mutable_command();
  if (!command.shell().empty()) {
    for (const std::string& word : std::initializer_list<std::string>{
             command.bash() ? "/bin/bash" : "/bin/sh", "-c", "--", command.shell(), "sh"})
      command.add_argv(word);
    command.clear_shell();
    command.clear_bash();
  }
  if (command.argv().empty()) return;
  if (std::none_of(command.argv().begin(), command.argv().end(), &has_placeholder))
    command.add_argv(kPlaceholder);
  if (const auto script = script_position(command);
      script && *script < command.argv_size() && has_placeholder(command.argv(*script))) {
    throw std::invalid_argument(
        R"(an item put in a shell's script would be run as code; use --shell with "$1" for the item)");
  }
}

v1::TaskSpec ItemTemplate::spec_for(const ItemReader::Item& item) const {
  v1::TaskSpec spec = spec_;
  if (!spec.request_id().empty())
    spec.set_request_id(fmt::format("{}-{}", spec.request_id(), item.line));
  if (!spec.key().empty()) fill_in(*spec.mutable_key(), item);
  if (!spec.unique().empty()) fill_in(*spec.mutable_unique(), item);
  if (spec.has_call()) {
    spec.mutable_call()->set_payload(item.text);
    return spec;
  }
  v1::Command& command = *spec.mutable_command();
  if (command.argv().empty()) command.set_shell(text_of(item));
  for (std::string& word : *command.mutable_argv()) fill_in(word, item);
  for (v1::File& file : *command.mutable_put()) fill_in(*file.mutable_path(), item);
  for (std::string& path : *command.mutable_get()) fill_in(path, item);
  return spec;
}

}  // namespace poold::ctl
