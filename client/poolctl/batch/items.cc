#include "poolctl/batch/items.h"

#include <fmt/format.h>

#include <array>

#include "common/units.h"

namespace poold::ctl {

std::optional<BatchItem> ItemReader::next() {
  while (std::optional<std::string> text = next_piece()) {
    ++line_;
    if (separator_ == '\n') clean(*text);
    if (!text->empty()) return BatchItem{line_, std::move(*text)};
  }
  return std::nullopt;
}

std::optional<std::uint64_t> ItemReader::count() {
  const off_t start = lseek(input_.get(), 0, SEEK_CUR);
  if (start < 0 || isatty(input_.get()) != 0) return std::nullopt;
  std::uint64_t items = 0;
  while (next()) ++items;
  lseek(input_.get(), start, SEEK_SET);
  line_ = 0;
  return items;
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
    const std::size_t size = read_some(input_.get(), bytes, "cannot read the input");
    if (size == 0)
      return buffer_.empty() ? std::nullopt : std::optional(std::exchange(buffer_, {}));
    buffer_.append(bytes.data(), size);
  }
}

}  // namespace poold::ctl
