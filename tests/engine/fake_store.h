#pragma once

#include <map>

#include "api/values.h"
#include "store/store.h"

namespace poold::testing {

// A store in memory that takes every commit, with what recovery and admission ask of one.
class FakeStore : public store::Store {
 public:
  using TaskId = store::TaskId;

  store::CommitResult commit(const store::Changes& changes) override {
    for (const store::TaskChange& change : changes.tasks) {
      const auto [entry, is_new] = rows.try_emplace(change.row.id, change.row);
      if (is_new != change.is_new) throw std::logic_error("a row was inserted twice, or never");
      if (!is_new && is_final(entry->second.state)) throw std::logic_error("an end was rewritten");
      if (change.is_edited) entry->second.spec = change.row.spec;
      entry->second.state = change.row.state;
      entry->second.progress = change.row.progress;
      if (!change.request_id.empty()) requests_[change.request_id] = change.row.id;
    }
    for (const auto& [key, record] : changes.records) {
      record ? void(records_[key.first][key.second] = *record)
             : void(records_[key.first].erase(key.second));
    }
    leased_ids_ = changes.next_id.value_or(leased_ids_);
    return {store::CommitResult::Outcome::kCommitted};
  }

  std::optional<store::TaskRow> task(TaskId id) override {
    const auto found = rows.find(id);
    return found != rows.end() ? std::optional(found->second) : std::nullopt;
  }

  std::vector<store::TaskRow> unfinished(TaskId after) override {
    constexpr std::size_t kPage = 7;
    std::vector<store::TaskRow> page;
    for (auto row = rows.upper_bound(after); row != rows.end() && page.size() < kPage; ++row) {
      if (!is_final(row->second.state)) page.push_back(row->second);
    }
    return page;
  }

  TaskId task_for_request(std::uint64_t /*owner*/, const std::string& request_id) override {
    const auto found = requests_.find(request_id);
    return found != requests_.end() ? found->second : 0;
  }

  std::map<std::string, std::string> records(store::RecordKind kind) override {
    return records_[kind];
  }
  TaskId next_id() override {
    return std::max(leased_ids_, rows.empty() ? 1 : rows.rbegin()->first + 1);
  }

  // It keeps everything, and is never listed or retried from.
  std::vector<store::Expired> expired(const store::Bounds&,
                                      const std::function<bool(TaskId)>&) override {
    return {};
  }
  void erase(std::span<const store::Expired>) override {}
  bool shrink() override { return false; }
  TaskId latest_retry_of(TaskId) override { return 0; }
  std::vector<TaskId> cancelled_by(TaskId) override { return {}; }
  std::vector<TaskId> candidates(const v1::TaskFilter&, store::Range) override { return {}; }
  bool may_have_request(std::uint64_t, std::string_view) const override { return true; }
  store::StateCounts ended_counts(const std::string&) const override { return {}; }

  std::map<TaskId, store::TaskRow> rows;

 private:
  std::map<std::string, TaskId> requests_;
  std::map<store::RecordKind, std::map<std::string, std::string>> records_;
  TaskId leased_ids_ = 1;
};

}  // namespace poold::testing
