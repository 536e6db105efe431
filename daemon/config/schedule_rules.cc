#include "config/schedule_rules.h"

#include <fmt/format.h>

#include "common/text.h"

namespace poold::config {
namespace {

// A schedule keeps its task unpacked, where even an empty one of these takes tens of bytes.
constexpr std::size_t kMostScheduledItems = 1000;

std::size_t count_items(const v1::TaskSpec& task) {
  const v1::Command& command = task.command();
  const v1::Worker& worker = task.call().worker();
  return task.labels().size() + command.env().size() + worker.env().size() + command.argv_size() +
         worker.argv_size() + command.put_size() + command.get_size();
}

}  // namespace

void complete_schedule(const std::string& name, v1::ScheduleSpec& spec) {
  if (!is_valid_name(name)) {
    throw std::invalid_argument(fmt::format("a schedule's name is {}", kNameRule));
  }
  if (!v1::Overlap_IsValid(spec.overlap()) || !v1::Missed_IsValid(spec.missed())) {
    throw std::invalid_argument("overlap or missed has a value that this daemon does not know");
  }
  v1::TaskSpec& task = *spec.mutable_task();
  if (!task.request_id().empty() || !task.after().empty() || !task.after_end().empty() ||
      task.has_not_before()) {
    throw std::invalid_argument(
        "a schedule's task cannot have a request id, dependencies or a time to start");
  }
  if (task.ByteSizeLong() > kLargestScheduledTask) {
    throw std::invalid_argument(
        fmt::format("a schedule's task can be at most {}, and this is {} bytes",
                    format_size(kLargestScheduledTask), task.ByteSizeLong()));
  }
  if (count_items(task) > kMostScheduledItems) {
    throw std::invalid_argument(fmt::format(
        "a schedule's task can have at most {} arguments, variables, labels and files in all",
        kMostScheduledItems));
  }
  if (spec.overlap() == v1::OVERLAP_UNSPECIFIED) spec.set_overlap(v1::OVERLAP_SKIP);
  if (spec.missed() == v1::MISSED_UNSPECIFIED) spec.set_missed(v1::MISSED_ONE);
  if (task.name().empty()) task.set_name(name);
  task.mutable_labels()->insert({"schedule", name});
}

void complete_pool(const Settings& settings, v1::TaskSpec& task) {
  if (task.pool().empty()) task.set_pool(default_pool_for(settings, task.call().handler()));
}

}  // namespace poold::config
