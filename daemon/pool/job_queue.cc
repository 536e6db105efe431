#include "pool/job_queue.h"

#include <algorithm>
#include <bit>

namespace poold::detail {

JobQueue::Push JobQueue::push_to_lists(Job& job, Placement placement) {
  const std::lock_guard lock(mutex_);
  const std::size_t capacity = capacity_.load();
  const bool plain = placement == Placement{} && capacity > 0;
  // The ring may have come back while this thread waited for the lock.
  if (plain && !spilled_ && ring_.push(job, capacity) == JobRing::Push::kDone) return Push::kQueued;
  if (!plain || !spilled_) spill();
  if (sealed_) return Push::kSealed;
  if (capacity == 0 ? !has_spare_worker() : listed_ >= capacity) return Push::kFull;
  append(job, placement);
  if (plain) count_plain_operation();
  return Push::kQueued;
}

bool JobQueue::hand_off(Job& job, Placement placement) {
  const std::lock_guard lock(mutex_);
  spill();
  if (sealed_ || !has_spare_worker()) return false;
  append(job, placement);
  return true;
}

bool JobQueue::force(Job& job, Placement placement) {
  const std::lock_guard lock(mutex_);
  spill();
  if (sealed_) return false;
  append(job, placement);
  return true;
}

Job JobQueue::displace(Job& job, Placement placement) {
  const std::lock_guard lock(mutex_);
  spill();
  if (sealed_) return {};
  Job evicted;
  if (listed_ >= capacity_.load()) {
    evicted = evict(placement.priority);
    if (!evicted) return {};
  }
  append(job, placement);
  return evicted;
}

Job JobQueue::pop_from_lists(bool by_idle_worker) {
  const std::lock_guard lock(mutex_);
  Job job;
  if (!spilled_) {
    ring_.pop(job);
  } else if (!paused_ && listed_ > 0) {
    std::deque<Entry>& list = lists_.begin()->second;
    job = std::move(list.front().job);
    if (!list.front().evictable) --pinned_;
    list.pop_front();
    if (list.empty()) lists_.erase(lists_.begin());
    --listed_;
    count_plain_operation();
  }
  if (job && by_idle_worker) idle_workers_.fetch_sub(1);
  return job;
}

bool JobQueue::remove_idle_worker_if_spare() {
  const std::lock_guard lock(mutex_);
  if (spilled_ ? listed_ > 0 && !paused_ : ring_.size() > 0) return false;
  idle_workers_.fetch_sub(1);
  return true;
}

std::vector<Job> JobQueue::remove_if(const std::function<bool(Job::Tag)>& matches) {
  const std::lock_guard lock(mutex_);
  spill();
  std::vector<Job> removed;
  for (auto& [priority, list] : lists_) {
    for (Entry& entry : list) {
      if (!matches(entry.job.tag())) continue;
      removed.push_back(std::move(entry.job));
      if (!entry.evictable) --pinned_;
    }
    std::erase_if(list, [](const Entry& entry) { return !entry.job; });
  }
  std::erase_if(lists_, [](const auto& list) { return list.second.empty(); });
  listed_ -= removed.size();
  return removed;
}

std::vector<Job::Tag> JobQueue::tags() {
  const std::lock_guard lock(mutex_);
  spill();
  std::vector<Job::Tag> tags;
  tags.reserve(listed_);
  for (const auto& [priority, list] : lists_) {
    for (const Entry& entry : list) tags.push_back(entry.job.tag());
  }
  return tags;
}

std::size_t JobQueue::size() const {
  if (const auto size = ring_.size(); size != JobRing::kUnknownSize) return size;
  const std::lock_guard lock(mutex_);
  return spilled_ ? listed_ : ring_.size();
}

bool JobQueue::has_work() const {
  if (const auto size = ring_.size(); size != JobRing::kUnknownSize) return size > 0;
  const std::lock_guard lock(mutex_);
  return spilled_ ? listed_ > 0 && !paused_ : ring_.size() > 0;
}

void JobQueue::set_paused(bool paused) {
  const std::lock_guard lock(mutex_);
  spill();
  paused_ = paused;
}

void JobQueue::seal() {
  const std::lock_guard lock(mutex_);
  spill();
  sealed_ = true;
}

void JobQueue::trim() {
  const std::lock_guard lock(mutex_);
  if (!spilled_ && ring_.size() == 0) spill();
}

void JobQueue::spill() {
  if (!spilled_) {
    spilled_ = true;
    for (Job& job : ring_.close()) append(job, {});
  }
  operations_until_ring_ = std::max(listed_, kMinCells / 8);
}

void JobQueue::count_plain_operation() {
  if (operations_until_ring_ > 0) {
    --operations_until_ring_;
    return;
  }
  const std::size_t capacity = capacity_.load();
  const bool all_plain = pinned_ == 0 && lists_.size() == lists_.count(0);
  if (!all_plain || paused_ || sealed_ || capacity == 0) return;
  const std::size_t room = std::max(listed_, std::min(capacity, 2 * listed_));
  const std::size_t cells = std::bit_ceil(std::max(room, kMinCells));
  if (cells > kMaxCells) return;

  std::vector<Job> jobs;
  jobs.reserve(listed_);
  for (Entry& entry : lists_[0]) jobs.push_back(std::move(entry.job));
  lists_.clear();
  listed_ = 0;
  spilled_ = false;
  ring_.open(cells, std::move(jobs));
}

void JobQueue::append(Job& job, Placement placement) {
  lists_[placement.priority].push_back({std::move(job), placement.evictable});
  ++listed_;
  if (!placement.evictable) ++pinned_;
}

Job JobQueue::evict(int up_to_priority) {
  if (pinned_ == listed_) return {};
  for (auto level = lists_.rbegin(); level != lists_.rend(); ++level) {
    auto& [priority, list] = *level;
    if (priority > up_to_priority) break;
    const auto oldest =
        std::find_if(list.begin(), list.end(), [](const Entry& entry) { return entry.evictable; });
    if (oldest == list.end()) continue;
    Job job = std::move(oldest->job);
    list.erase(oldest);
    --listed_;
    if (list.empty()) lists_.erase(std::prev(level.base()));
    return job;
  }
  return {};
}

}  // namespace poold::detail
