#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "poold/v1/task.pb.h"

// From a batch's input to its tasks. Functions throw std::invalid_argument.
namespace poold::ctl {

// Splits input into lines as people save them, or at NUL, and skips the empty ones.
class ItemReader {
 public:
  struct Item {
    std::uint64_t line;
    std::string text;
  };

  // `before_read` is called whenever it needs more input, for which it may wait.
  ItemReader(int fd, char separator, std::uint64_t longest, std::function<void()> before_read)
      : fd_(fd), separator_(separator), longest_(longest), before_read_(std::move(before_read)) {}

  std::optional<Item> next();

 private:
  std::optional<std::string> next_piece();
  void clean(std::string& line) const;

  const int fd_;
  const char separator_;
  const std::uint64_t longest_;
  const std::function<void()> before_read_;
  std::string buffer_;
  std::size_t start_ = 0;
  std::uint64_t line_ = 0;
};

// Makes each item a payload, a shell command, or an argument, and puts it in the key and the unique
// text where they ask for it.
class ItemTemplate {
 public:
  explicit ItemTemplate(v1::TaskSpec spec);

  v1::TaskSpec spec_for(const ItemReader::Item& item) const;

 private:
  v1::TaskSpec spec_;
};

}  // namespace poold::ctl
