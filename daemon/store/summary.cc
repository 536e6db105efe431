#include "store/summary.h"

namespace poold::store {
namespace {

bool brings_request(const TaskChange& change) {
  return change.is_new && !change.request_id.empty();
}

}  // namespace

void Summary::add_request(std::uint64_t owner, std::string_view request_id) {
  requests_.add(RequestFilter::key(owner, request_id));
}

void Summary::add_ended(std::string_view pool, v1::TaskState state, std::int64_t tasks) {
  ended_.add(pool, state, tasks);
  ended_tasks_ += tasks;
}

void Summary::begin_commit(const Changes& changes) {
  for (const TaskChange& change : changes.tasks) {
    if (brings_request(change)) add_request(change.row.owner, change.request_id);
  }
}

void Summary::end_commit(const Changes& changes, bool is_stored) {
  for (const TaskChange& change : changes.tasks) {
    if (is_stored && change.end_time != 0) {
      add_ended(change.pool, change.row.state, 1);
      ended_bytes_ += change.bytes;
    } else if (!is_stored && brings_request(change)) {
      requests_.remove(RequestFilter::key(change.row.owner, change.request_id));
    }
  }
}

void Summary::forget(std::span<const Erased> tasks) {
  for (const Erased& task : tasks) {
    if (task.request) requests_.remove(*task.request);
    add_ended(task.pool, task.state, -1);
    ended_bytes_ -= task.bytes;
  }
}

}  // namespace poold::store
