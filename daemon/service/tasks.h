#pragma once

#include <deque>
#include <functional>

#include "common/cleanup.h"
#include "engine/sweep.h"
#include "engine/tally.h"
#include "node/node.h"
#include "poold/v1/task_service.pb.h"
#include "service/matcher.h"
#include "service/task_index.h"
#include "store/store.h"

namespace poold::service {

using engine::Mailbox;
using engine::MailboxPtr;
using engine::SweepPtr;
using model::Caller;
using model::TaskId;

class Driver;

using Selector = std::function<bool(const engine::Task&)>;

// For the metrics.
struct TaskFigures {
  engine::FiguresByHandler handlers;
  std::map<std::string, Duration> longest_waits;  // By pool.
};

// Finding, following and cancelling tasks, in memory and in the store. Thread-safe. Functions that
// can refuse throw a Refusal.
class Tasks {
 public:
  Tasks(Driver& driver, store::Store& store, node::Node& node)
      : driver_(driver), store_(store), node_(node) {}

  // ---- These may block on the disk. ----

  // Empty if there is no such task.
  Snapshot find(TaskId id);
  // What find() gives for the first ids: for at least one, and as many as fit a read.
  std::vector<Snapshot> find_some(std::span<const TaskId> ids);
  Snapshot require_visible(const Caller& caller, TaskId id);
  Snapshot require_own(const Caller& caller, TaskId id);

  // Calls `visit` with the matching tasks, from just past `range.after`,
  // until it returns false or a fair amount of work is done. `range.limit` is how many it expects
  // to want. Returns where to carry on, or zero at the end.
  TaskId scan(Matcher& matcher, store::Range range,
              const std::function<bool(const Snapshot&)>& visit);
  v1::ListTasksResponse list(const Caller& caller, const v1::ListTasksRequest& request);

  v1::ExplainTaskResponse explain(const Caller& caller, TaskId id);

  // Has the mailbox watch the first tasks of `ids`, and removes those from it. It stops after
  // `bytes` of tasks that have ended already. `find` returns an empty snapshot to pass over an id.
  void watch_some(const MailboxPtr& mailbox, std::deque<TaskId>& ids, std::size_t bytes,
                  const std::function<Snapshot(TaskId)>& find);

  // Says whether an unfinished task matches, under the engine's lock. A search is done beforehand.
  Selector selector(const Caller& caller, const v1::TaskFilter& filter);
  // A sweep, not yet begun, of the tasks that the caller controls: by the filter, or else the ids.
  SweepPtr select_own(const Caller& caller, const google::protobuf::RepeatedField<TaskId>& ids,
                      const v1::TaskFilter* filter);
  // `wake` is called when the sweep is done.
  SweepPtr cancel(const Caller& caller, const v1::CancelTasksRequest& request,
                  std::function<void()> wake);

  // Adds the stored tasks to the index, newest first. Until then a filter only takes longer.
  void load_index();

  // ---- These never block. ----

  Matcher matcher(const Caller& caller, const v1::TaskFilter& filter);
  TaskIndex& index() { return index_; }
  TaskFigures figures();

  // Has the mailbox watch the unfinished tasks that match, and wakes it when the sweep is done.
  SweepPtr watch_matching(Selector selects, const MailboxPtr& mailbox);
  void watch(const Snapshot& task, const MailboxPtr& mailbox);
  Snapshot refresh(const Snapshot& task);
  // Until the result ends, retention leaves these tasks alone.
  Cleanup pin(std::vector<TaskId> ids);
  // See Node::peek().
  Cleanup peek(model::AttemptId id, std::optional<std::uint64_t> larger_than,
               std::function<void(node::OutputSoFar)> on_output) {
    return node_.peek(id, larger_than, std::move(on_output));
  }

  // Appends about a message of this size to `news`.
  void take_news(Mailbox& mailbox, std::size_t bytes, Mailbox::News& news);
  void close(Mailbox& mailbox);

 private:
  Snapshot require(TaskId id);
  output::Log log_of(const Snapshot& task, std::uint32_t attempt);
  // Zero if the task is no longer queued.
  std::uint64_t position_of(const engine::Task& task);
  std::vector<TaskId> candidates(Matcher& matcher, const store::Range& range);

  Driver& driver_;
  store::Store& store_;
  node::Node& node_;
  TaskIndex index_;
};

void sort_and_deduplicate(std::vector<TaskId>& ids);

// The ids that a sweep has dealt with, once it is done: those from queues, then the rest, rising.
std::vector<TaskId> take_ids(engine::Sweep& sweep);

// The number of items that a list request asks for.
std::size_t page_size(std::uint32_t requested);

}  // namespace poold::service
