#pragma once

#include <functional>

#include "model/filter.h"
#include "output/reader.h"
#include "poold/v1/task_service.pb.h"
#include "service/views.h"

namespace poold::service {

// Tests tasks against the whole of a caller's filter: its conditions, the pools that the caller may
// see, and its search, which looks only at what the caller may read. Not thread-safe.
class Matcher {
 public:
  // Says where the output of a task's ended attempt is. They are numbered from 1.
  using FindLog = std::function<output::Log(const Snapshot&, std::uint32_t attempt)>;

  // Throws a Refusal as model::Filter does.
  Matcher(const model::Caller& caller, const v1::TaskFilter& filter, FindLog find_log)
      : caller_(caller),
        filter_(filter),
        conditions_(filter, caller),
        find_log_(std::move(find_log)) {}

  // Without the search, and so quick enough for the engine's lock, which the caller must hold.
  bool may_match(const engine::Task& task) { return may_match(facts_of(task)); }
  bool may_match(const model::TaskFacts& task);
  // It may block on the disk.
  bool matches(const Snapshot& task);

  const model::Caller& caller() const { return caller_; }
  const v1::TaskFilter& filter() const { return filter_; }
  bool searches() const { return !filter_.search().empty(); }
  // What the search has looked at so far.
  const v1::SearchExtent& extent() const { return extent_; }
  // What it has cost to read output since the last call, in bytes.
  std::size_t take_cost() { return std::exchange(cost_, 0); }

 private:
  bool is_in(std::string_view text) const;
  bool is_in_public_parts(const Snapshot& task) const;
  bool is_in_output(const Snapshot& task);

  model::Caller caller_;
  v1::TaskFilter filter_;
  model::Filter conditions_;
  FindLog find_log_;
  v1::SearchExtent extent_;
  std::size_t cost_ = 0;
};

// Without its arguments' quotes, and so for people only.
std::string command_line_of(const v1::TaskSpec& spec);

}  // namespace poold::service
