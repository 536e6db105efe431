#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/posix.h"

// A batch's input. Functions throw std::invalid_argument.
namespace poold::ctl {

// What one task of a batch is made from.
struct BatchItem {
  std::uint64_t number = 0;         // Its line, or its place in a sweep; from 1.
  std::string text;                 // The line, or "lr=0.1 size=32".
  std::vector<std::string> values;  // Of a sweep's parameters.
};

class ItemSource {
 public:
  virtual ~ItemSource() = default;

  virtual std::optional<BatchItem> next() = 0;
  // Before the first next(): how many there are, if that can be known.
  virtual std::optional<std::uint64_t> count() = 0;
};

// Splits input into lines as people save them, or at NUL, and skips the empty ones.
class ItemReader : public ItemSource {
 public:
  // `before_read` is called whenever it needs more input, for which it may wait.
  ItemReader(Fd input, char separator, std::uint64_t longest, std::function<void()> before_read)
      : input_(std::move(input)),
        separator_(separator),
        longest_(longest),
        before_read_(std::move(before_read)) {}

  std::optional<BatchItem> next() override;
  std::optional<std::uint64_t> count() override;

 private:
  std::optional<std::string> next_piece();
  void clean(std::string& line) const;

  const Fd input_;
  const char separator_;
  const std::uint64_t longest_;
  const std::function<void()> before_read_;
  std::string buffer_;
  std::size_t start_ = 0;
  std::uint64_t line_ = 0;
};

}  // namespace poold::ctl
