#pragma once

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "api/values.h"
#include "poolctl/arguments.h"
#include "poolctl/filter.h"
#include "poolctl/resource_options.h"
#include "poolctl/session.h"
#include "poolctl/times.h"

namespace poold::ctl {

// The options that are the same for a v1::TaskSpec and a v1::TaskEdit.
template <class Message>
void declare_editable_options(Syntax& syntax, Message& task) {
  using Text = const std::string&;
  syntax.option("--timeout", "DURATION", "The limit on each attempt; 0 is none",
                [&](Text text) { set_time(task.mutable_timeout(), parse_duration(text)); });
  syntax.option("--priority", "N", "Higher runs first (default: 0)", [&](Text text) {
    std::int32_t priority = 0;
    if (!absl::SimpleAtoi(text, &priority))
      throw std::invalid_argument("'" + text + "' is not a whole number of 32 bits");
    task.set_priority(priority);
  });
  syntax.option("--delay", "DURATION", "Start no sooner than this",
                [&](Text text) { set_time(task.mutable_delay(), parse_duration(text)); });
  syntax.option("--at", "TIME",
                "Start no sooner than 23:00, '2027-01-31 08:00' or an RFC 3339 time",
                [&](Text text) { *task.mutable_not_before() = parse_start_time(text); });
  syntax.flag("--hold", "Do not start until 'poolctl release'", [&] { task.set_hold(true); });
  syntax.option("--retries", "N", "Further attempts after a failure",
                [&](Text text) { task.set_retries(parse_count(text)); });
  syntax.option("--retry-backoff", "DURATION",
                "The first pause between attempts; it doubles (default: 1s)",
                [&](Text text) { set_time(task.mutable_retry_backoff(), parse_duration(text)); });
  syntax.option(
      "--no-retry-on", "CODE,...", "No further attempt after these exit codes", [&](Text codes) {
        for (const auto code : absl::StrSplit(codes, ','))
          task.add_no_retry_on(static_cast<int>(parse_number(std::string(code), UINT8_MAX)));
      });
  syntax.option("--output-limit", "SIZE", "Keep this much output, from its start and end",
                [&](Text text) { task.set_output_limit(parse_size(text)); });
  declare_resources(syntax, "that it holds while it runs", [&](Text resource, double amount) {
    (*task.mutable_resources())[resource] = amount;
  });
  syntax.option("--require", "LABEL=VALUE", "Run only on a node with this label; repeatable",
                [&](Text text) { add_label(*task.mutable_require(), text); });
}

}  // namespace poold::ctl
