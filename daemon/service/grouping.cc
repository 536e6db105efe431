#include "service/grouping.h"

#include "common/text.h"
#include "model/refusal.h"

namespace poold::service {
namespace {

// The most that are counted, and the most that are sent. A group takes 2 KiB at the most.
constexpr std::size_t kMostGroupsCounted = 10'000;
constexpr std::size_t kMostGroupsSent = 1000;
constexpr std::size_t kLongestWork = 200;

std::string value_of(const model::TaskFacts& task, v1::GroupKey key) {
  const model::Spec& spec = *task.spec;
  switch (key) {
    case v1::GROUP_KEY_REASON: return as_message(task.reason);
    case v1::GROUP_KEY_OWNER: return spec.owner().name;
    case v1::GROUP_KEY_HANDLER: return spec.is_call() ? spec.handler() : "";
    case v1::GROUP_KEY_POOL: return spec.pool();
    case v1::GROUP_KEY_NODE: return std::string(task.node);
    case v1::GROUP_KEY_STATE: return word_for(task.state);
    default: return std::string(spec.name());
  }
}

std::string work_in_brief(const model::Spec& spec) {
  v1::TaskSpec message;
  spec.unpack(message, /*with_data=*/false);
  std::string work = spec.name().empty() ? "" : fmt::format("[{}] ", spec.name());
  if (spec.is_call()) work += spec.has_worker() ? "call worker " : "call " + spec.handler();
  work += command_line_of(message);
  return work.size() <= kLongestWork ? work : as_message(work.substr(0, kLongestWork)) + "...";
}

std::vector<v1::GroupKey> keys_of(const v1::GroupTasksRequest& request) {
  std::vector<v1::GroupKey> keys;
  for (const int key : request.by()) {
    if (key == v1::GROUP_KEY_UNSPECIFIED || !v1::GroupKey_IsValid(key)) {
      model::refuse(v1::ERROR_REASON_INVALID_REQUEST, "{} is not a key to group by", key);
    }
    if (std::ranges::count(keys, key) > 0) {
      model::refuse(v1::ERROR_REASON_INVALID_REQUEST, "the tasks are grouped by {} twice",
                    word_for(static_cast<v1::GroupKey>(key)));
    }
    keys.push_back(static_cast<v1::GroupKey>(key));
  }
  if (keys.empty()) model::refuse(v1::ERROR_REASON_INVALID_REQUEST, "give a key to group by");
  return keys;
}

}  // namespace

Grouping::Grouping(TaskCounter::Parts parts, const Caller& caller,
                   const v1::GroupTasksRequest& request)
    : matcher_(parts.tasks.matcher(caller, request.filter())),
      keys_(keys_of(request)),
      counter_(parts, matcher_, Buckets(keys_)) {}

bool Grouping::count_some() {
  return counter_.count_some([this](const Bucket& bucket) { count(bucket); });
}

void Grouping::count(const Bucket& bucket) {
  total_ += bucket.count;
  const model::TaskFacts task = facts_of(bucket.latest);
  std::vector<std::string> values;
  values.reserve(keys_.size());
  for (const v1::GroupKey key : keys_) values.push_back(value_of(task, key));
  if (groups_.size() == kMostGroupsCounted && !groups_.contains(values)) return;
  Group& group = groups_[std::move(values)];
  if (task.id > group.latest_id) {
    group.latest_id = task.id;
    group.latest_work = work_in_brief(*task.spec);
  }
  group.count += bucket.count;
  group.states.at(task.state) += bucket.count;
  group.first_time = std::min(group.first_time, bucket.first_time);
  group.last_time = std::max(group.last_time, bucket.last_time);
}

v1::GroupTasksResponse Grouping::response() const {
  std::vector<const Groups::value_type*> largest;
  largest.reserve(groups_.size());
  for (const Groups::value_type& entry : groups_) largest.push_back(&entry);
  std::ranges::sort(largest, std::greater(), [](const Groups::value_type* entry) {
    return std::pair(entry->second.count, entry->second.latest_id);
  });
  largest.resize(std::min(largest.size(), kMostGroupsSent));

  v1::GroupTasksResponse response;
  std::uint64_t left_out = total_;
  for (const auto* entry : largest) {
    const auto& [values, group] = *entry;
    v1::TaskGroup& view = *response.add_groups();
    view.mutable_values()->Assign(values.begin(), values.end());
    view.set_count(group.count);
    for (int state = 0; state <= v1::TaskState_MAX; ++state) {
      if (group.states.at(state) == 0) continue;
      (*view.mutable_state_counts())[word_for(static_cast<v1::TaskState>(state))] =
          group.states.at(state);
    }
    set_time(view.mutable_first_time(), Duration(group.first_time));
    set_time(view.mutable_last_time(), Duration(group.last_time));
    view.set_latest_id(group.latest_id);
    view.set_latest_work(group.latest_work);
    left_out -= group.count;
  }
  response.set_other_task_count(left_out);
  if (matcher_.searches()) *response.mutable_searched() = matcher_.extent();
  return response;
}

}  // namespace poold::service
