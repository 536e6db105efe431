#pragma once

#include "store/store.h"

namespace poold::store {

// What the stores on SQLite and PostgreSQL have in common: each call goes to the `writer`, the
// `reader` or the `summary` of their Parts.
template <class Parts>
class ForwardingStore : public Store {
 public:
  template <class... Arguments>
  explicit ForwardingStore(const Arguments&... arguments) : parts_(arguments...) {}

  CommitResult commit(const Changes& changes) override { return parts_.writer.commit(changes); }
  std::vector<Expired> expired(const Bounds& bounds,
                               const std::function<bool(TaskId)>& is_in_use) override {
    return parts_.writer.expired(bounds, is_in_use);
  }
  void erase(std::span<const Expired> tasks) override { parts_.writer.erase(tasks); }

  std::optional<TaskRow> task(TaskId id) override { return parts_.reader.task(id); }
  std::vector<std::optional<TaskRow>> tasks(std::span<const TaskId> ids) override {
    return parts_.reader.tasks(ids);
  }
  std::vector<TaskRow> unfinished(TaskId after) override { return parts_.reader.unfinished(after); }
  TaskId task_for_request(std::uint64_t owner, const std::string& request_id) override {
    return may_have_request(owner, request_id) ? parts_.reader.task_for_request(owner, request_id)
                                               : 0;
  }
  TaskId latest_retry_of(TaskId id) override { return parts_.reader.latest_retry_of(id); }
  std::vector<TaskId> cancelled_by(TaskId id) override { return parts_.reader.cancelled_by(id); }
  std::vector<TaskId> candidates(const v1::TaskFilter& filter, Range range) override {
    return parts_.reader.candidates(filter, range);
  }
  std::map<std::string, std::string> records(RecordKind kind) override {
    return parts_.reader.records(kind);
  }
  TaskId next_id() override { return parts_.reader.next_id(); }

  bool may_have_request(std::uint64_t owner, std::string_view request_id) const override {
    return parts_.summary.may_have_request(owner, request_id);
  }
  StateCounts ended_counts(const std::string& pool) const override {
    return parts_.summary.ended_counts(pool);
  }

 protected:
  Parts& parts() { return parts_; }

 private:
  Parts parts_;
};

}  // namespace poold::store
