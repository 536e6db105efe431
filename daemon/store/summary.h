#pragma once

#include <functional>
#include <span>

#include "store/ended_counts.h"
#include "store/request_filter.h"
#include "store/rows.h"

namespace poold::store {

// What a store knows of its tasks without reading them: their request ids, and the number and size
// of those that have ended. The first two methods are for any thread, the rest for the writer's.
class Summary {
 public:
  // What must be forgotten of a task once its erasure is committed.
  struct Erased {
    std::string pool;
    v1::TaskState state;
    std::uint64_t bytes;
    std::optional<RequestFilter::Key> request;
  };

  bool may_have_request(std::uint64_t owner, std::string_view request_id) const {
    return requests_.may_contain(RequestFilter::key(owner, request_id));
  }
  StateCounts ended_counts(const std::string& pool) const { return ended_.of(pool); }

  // For what is found when the store opens.
  void add_request(std::uint64_t owner, std::string_view request_id);
  void add_ended(std::string_view pool, v1::TaskState state, std::int64_t tasks);
  void add_ended_bytes(std::uint64_t bytes) { ended_bytes_ += bytes; }

  // Each begin_commit() is followed by one end_commit() of the same changes.
  void begin_commit(const Changes& changes);
  void end_commit(const Changes& changes, bool is_stored);

  void forget(std::span<const Erased> tasks);

  std::uint64_t ended_tasks() const { return ended_tasks_; }
  std::uint64_t ended_bytes() const { return ended_bytes_; }

 private:
  RequestFilter requests_;
  EndedCounts ended_;
  std::uint64_t ended_tasks_ = 0;
  std::uint64_t ended_bytes_ = 0;
};

}  // namespace poold::store
