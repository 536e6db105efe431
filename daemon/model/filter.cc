#include "model/filter.h"

#include <fnmatch.h>

#include <algorithm>
#include <clocale>

#include "api/values.h"
#include "model/refusal.h"

namespace poold::model {
namespace {

constexpr std::size_t kLongestFilterText = 256;

void check_filter_text(const std::string& text, std::string_view field) {
  if (text.size() > kLongestFilterText) {
    refuse(v1::ERROR_REASON_TOO_LARGE, "a filter's {} can have at most {} bytes, and this has {}",
           field, kLongestFilterText, text.size());
  }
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
  if (!filter_.pool().empty()) caller.require_pool(filter_.pool());
  for (const int state : filter_.states()) {
    if (state != v1::TASK_STATE_UNSPECIFIED && v1::TaskState_IsValid(state)) continue;
    refuse(v1::ERROR_REASON_INVALID_REQUEST, "{} is not a task state", state);
  }
  check_filter_text(filter_.name(), "name");
  check_filter_text(filter_.owner(), "owner");
  check_filter_text(filter_.handler(), "handler");
  check_filter_text(filter_.search(), "search");
  if (!is_valid(filter_.since()) || !is_valid(filter_.until())) {
    refuse(v1::ERROR_REASON_INVALID_REQUEST, "a filter's times must be from 1970 to 2199");
  }
  since_ = since_of(filter_);
  until_ = until_of(filter_);
}

bool Filter::matches(v1::TaskState state, const Spec& spec, WallTime time) {
  const auto& states = filter_.states();
  if (!states.empty() && std::ranges::find(states, state) == states.end()) return false;
  if (time < since_ || time >= until_) return false;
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
