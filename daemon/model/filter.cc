#include "model/filter.h"

#include <fnmatch.h>

#include <algorithm>
#include <clocale>

#include "api/values.h"
#include "common/text.h"
#include "model/refusal.h"

namespace poold::model {
namespace {

constexpr std::size_t kLongestFilterText = 256;
// Longer than any task's.
constexpr std::size_t kLongestFilterReason = 4096;
// Each is compared with every task, under the engine's lock.
constexpr std::size_t kMostFilterItems = 256;
// As the highest limits.max_spec_bytes, so that any task can be found by its labels.
constexpr std::size_t kLargestFilter = 2 << 20;

void check_filter_items(std::size_t count, std::string_view items) {
  if (count <= kMostFilterItems) return;
  refuse(v1::ERROR_REASON_TOO_LARGE, "a filter can have at most {} {}, and this has {}",
         kMostFilterItems, items, count);
}

void check_filter_size(const std::string& text, std::string_view field, std::size_t most) {
  if (text.size() <= most) return;
  refuse(v1::ERROR_REASON_TOO_LARGE, "a filter's {} can have at most {} bytes, and this has {}",
         field, most, text.size());
}

void check_filter_text(const std::string& text, std::string_view field) {
  check_filter_size(text, field, kLongestFilterText);
  if (text.find('\0') == std::string::npos) return;
  refuse(v1::ERROR_REASON_INVALID_REQUEST, "a filter's {} must not contain NUL", field);
}

WallTime wall_time_of(const google::protobuf::Timestamp& time) {
  return time.seconds() * Duration::period::den + time.nanos();
}

bool matches_pattern(const std::string& pattern, std::string_view name) {
  if (pattern.find_first_of("?[") == std::string::npos) {
    return fnmatch(pattern.c_str(), std::string(name).c_str(), 0) == 0;
  }
  // These two stand for a character, which in the server's own locale would be a byte.
  static auto* const kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  auto* const before = uselocale(kUtf8);
  const int result = fnmatch(pattern.c_str(), std::string(name).c_str(), 0);
  uselocale(before);
  return result == 0;
}

}  // namespace

Filter::Filter(v1::TaskFilter filter, const Caller& caller) : filter_(std::move(filter)) {
  check_filter_items(filter_.states_size(), "states");
  check_filter_items(filter_.labels().size(), "labels");
  if (filter_.ByteSizeLong() > kLargestFilter) {
    refuse(v1::ERROR_REASON_TOO_LARGE, "a filter can have at most {} in all",
           format_size(kLargestFilter));
  }
  if (!filter_.pool().empty()) caller.require_pool(filter_.pool());
  for (const int state : filter_.states()) {
    if (state != v1::TASK_STATE_UNSPECIFIED && v1::TaskState_IsValid(state)) continue;
    refuse(v1::ERROR_REASON_INVALID_REQUEST, "{} is not a task state", state);
  }
  check_filter_text(filter_.name(), "name");
  check_filter_text(filter_.owner(), "owner");
  check_filter_text(filter_.handler(), "handler");
  check_filter_text(filter_.search(), "search");
  check_filter_text(filter_.node(), "node");
  check_filter_size(filter_.reason(), "reason", kLongestFilterReason);
  if (filter_.has_reason()) filter_.set_reason(as_message(filter_.reason()));
  if (!is_valid(filter_.since()) || !is_valid(filter_.until())) {
    refuse(v1::ERROR_REASON_INVALID_REQUEST, "a filter's times must be from 1970 to 2199");
  }
  since_ = since_of(filter_);
  until_ = until_of(filter_);
}

bool Filter::matches(const TaskFacts& task) {
  const auto& states = filter_.states();
  if (!states.empty() && std::ranges::find(states, task.state) == states.end()) return false;
  if (task.time < since_ || task.time >= until_) return false;
  if (filter_.max_id() != 0 && task.id > filter_.max_id()) return false;
  if (filter_.has_node() && task.node != filter_.node()) return false;
  if (filter_.has_reason() && !has_reason(task.reason)) return false;
  const Spec& spec = *task.spec;
  if (filter_.depends_on() != 0 &&
      std::ranges::count(spec.dependencies(), filter_.depends_on()) == 0) {
    return false;
  }
  if (spec.shared() != latest_) {
    latest_ = spec.shared();
    latest_matches_ = matches(*latest_);
  }
  return latest_matches_ &&
         (filter_.name().empty() ||
          (!spec.name().empty() && matches_pattern(filter_.name(), spec.name())));
}

bool Filter::matches(const Spec::Shared& shared) const {
  return (filter_.pool().empty() || filter_.pool() == shared.pool) &&
         (!filter_.has_owner() || filter_.owner() == shared.owner.name) &&
         (filter_.handler().empty() || filter_.handler() == shared.handler) && has_labels(shared);
}

// A group's value is cut short, and stands for every reason that begins so.
bool Filter::has_reason(std::string_view reason) const {
  const std::string& wanted = filter_.reason();
  return reason == wanted || (wanted.ends_with("...") && as_message(reason) == wanted);
}

bool Filter::has_labels(const Spec::Shared& shared) const {
  if (filter_.labels().empty()) return true;
  v1::TaskSpec spec;
  spec.ParseFromString(shared.surroundings);
  return std::all_of(filter_.labels().begin(), filter_.labels().end(), [&](const auto& label) {
    const auto found = spec.labels().find(label.first);
    return found != spec.labels().end() && found->second == label.second;
  });
}

WallTime since_of(const v1::TaskFilter& filter) {
  return filter.has_since() ? wall_time_of(filter.since()) : INT64_MIN;
}

WallTime until_of(const v1::TaskFilter& filter) {
  return filter.has_until() ? wall_time_of(filter.until()) : INT64_MAX;
}

}  // namespace poold::model
