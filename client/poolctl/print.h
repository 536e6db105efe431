#pragma once

#include <fmt/format.h>
#include <google/protobuf/message.h>

#include "common/text.h"

namespace poold::ctl {

void print_json(const google::protobuf::Message& message);
// One line on standard error, with whatever it quotes made safe for a terminal.
template <class... Values>
void warn(fmt::format_string<Values...> format, Values&&... values) {
  std::fflush(stdout);
  fmt::print(stderr, "poolctl: {}\n",
             printable(fmt::format(format, std::forward<Values>(values)...)));
}

}  // namespace poold::ctl
