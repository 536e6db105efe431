#include "poolctl/arguments.h"

#include <fcntl.h>
#include <fmt/format.h>

#include "common/text.h"
#include "common/units.h"

namespace poold::ctl {

std::uint64_t parse_id(const std::string& text) {
  try {
    return parse_number(text);
  } catch (const std::invalid_argument&) {
    throw std::invalid_argument("'" + text + "' is not a task's id");
  }
}

const std::string& utf8(const std::string& text, std::string_view what) {
  if (!is_utf8(text))
    throw std::invalid_argument(fmt::format("{} is not UTF-8: {}", what, as_message(text)));
  return text;
}

const std::string& required_text(const std::string& text) {
  if (text.empty()) throw std::invalid_argument("the text is empty");
  return utf8(text, "the text");
}

void add_label(google::protobuf::Map<std::string, std::string>& labels, const std::string& text) {
  const std::size_t equals = utf8(text, "the label").find('=');
  if (equals == std::string::npos || equals == 0)
    throw std::invalid_argument("write a label as KEY=VALUE");
  labels[text.substr(0, equals)] = text.substr(equals + 1);
}

Fd open_input(const std::string& file) {
  try {
    return file == "-" ? Fd(check(dup(STDIN_FILENO), "cannot read the standard input"))
                       : open_file(file, O_RDONLY);
  } catch (const std::system_error& error) {
    throw std::invalid_argument(error.what());
  }
}

}  // namespace poold::ctl
