#include <set>

#include "api/values.h"
#include "poolctl/exit.h"
#include "poolctl/files.h"
#include "poolctl/filter.h"
#include "poolctl/format.h"
#include "poolctl/print.h"
#include "poolctl/progress_line.h"
#include "poolctl/verbs.h"

namespace poold::ctl {
namespace {

// Even the shortest timeout leaves this long to ask which tasks have ended already.
constexpr auto kLeastTimeToAsk = std::chrono::seconds(1);
constexpr const char* kTimeoutMessage = "timed out; the tasks that have not ended carry on";

struct WaitOptions {
  Selection selection;
  client::Client::Deadline deadline;
  bool fetch = false;
};

class Waiter {
 public:
  Waiter(Session& session, const WaitOptions& options) : session_(session), options_(options) {}

  int wait() {
    const Selection& selection = options_.selection;
    const v1::TaskFilter& filter = selection.filter;
    selection.check();
    if (options_.deadline) {
      time_out_at(std::max(*options_.deadline, std::chrono::steady_clock::now() + kLeastTimeToAsk));
    }
    if (selection.ids.empty()) warn_of_stopped_pools();
    progress_.emplace(session_.daemon(), selection.ids, filter);
    if (!selection.ids.empty()) {
      wait_for(selection.ids);
    } else if (names_tasks(filter) || !filter.states().empty() || filter.has_since() ||
               filter.has_until()) {
      wait_for_matches(/*with_ended=*/true);
    } else {
      while (wait_for_matches(/*with_ended=*/false)) {
      }
    }
    progress_.reset();
    for (const std::uint64_t id : renewed_) retried_ += unsuccessful_.erase(id);
    if (ended_ == 0) {
      require_pool_of(session_, selection.filter);
      if (names_tasks(filter) && filter.states().empty()) {
        warn("no task {}", filter.labels().empty() ? "matches" : "has such a label");
        return kNotFound;
      }
    }
    if (selection.ids.empty() && !session_.json) print_summary();
    return unsuccessful_.empty() && !has_lost_files_ ? kSuccess : kFailure;
  }

 private:
  void print_summary() const {
    std::string line = fmt::format("{} ended: {} succeeded", count_of(ended_, "task"),
                                   ended_ - unsuccessful_.size() - retried_);
    if (!unsuccessful_.empty()) line += fmt::format(", {} did not", unsuccessful_.size());
    if (retried_ > 0)
      line += fmt::format(", {} {} retried", retried_, retried_ == 1 ? "was" : "were");
    fmt::print("{}\n", line);
  }

  void warn_of_stopped_pools() {
    const std::string& only = options_.selection.filter.pool();
    const v1::GetStatsResponse stats = session_.daemon().call(v1::GetStatsRequest());
    for (const v1::Pool& pool : stats.pools()) {
      const bool is_stopped = pool.paused() || pool.state() == v1::POOL_STATE_TERMINATED;
      const std::uint64_t held = pool.stats().queued_count() + pool.stats().waiting_count();
      if (!is_stopped || held == 0 || (!only.empty() && only != pool.name())) continue;
      warn("pool {} is {}, and holds {}", pool.name(), describe_state(pool),
           count_of(held, "task"));
    }
  }

  void time_out_at(std::chrono::steady_clock::time_point time) {
    if (time < leaves_at_) leave_at(leaves_at_ = time, kTimedOut, kTimeoutMessage);
  }

  // False if there were none. The ended tasks are listed after the unfinished ones are selected, so
  // that none falls between the two.
  bool wait_for_matches(bool with_ended) {
    const std::uint64_t ended_before = ended_;
    const auto on_selected = [&](const std::set<std::uint64_t>& selected) {
      if (with_ended) note_ended_except(selected);
      if (options_.deadline && !selected.empty()) time_out_at(*options_.deadline);
    };
    session_.daemon().wait_matching(options_.selection.filter, on_selected,
                                    [this](const v1::Task& task) { note(task); });
    return ended_ > ended_before;
  }

  void note_ended_except(const std::set<std::uint64_t>& selected) {
    const auto& wanted = options_.selection.filter.states();
    v1::ListTasksRequest request;
    request.set_page_size(UINT32_MAX);
    v1::TaskFilter& filter = *request.mutable_filter() = options_.selection.filter;
    filter.clear_states();
    for (int state = v1::TASK_STATE_SUCCEEDED; state <= v1::TaskState_MAX; ++state) {
      if (wanted.empty() || std::count(wanted.begin(), wanted.end(), state) > 0)
        filter.add_states(static_cast<v1::TaskState>(state));
    }
    if (filter.states().empty()) return;
    session_.daemon().list(request, [&](const v1::Task& task) {
      if (!selected.contains(task.id())) note(task);
      return true;
    });
  }

  void wait_for(const std::vector<std::uint64_t>& ids) {
    try {
      session_.daemon().wait(
          ids, [this](const v1::Task& task) { note(task); }, options_.deadline);
    } catch (const client::Error&) {
      if (!options_.deadline ||
          std::chrono::steady_clock::now() < *options_.deadline - std::chrono::milliseconds(5))
        throw;
      progress_.reset();
      warn("{}", kTimeoutMessage);
      leave(kTimedOut);
    }
  }

  // Only when told to, since the task may be someone else's, who chose the paths.
  void fetch_files(const v1::Task& task) {
    if (options_.fetch) {
      // A list leaves the files out.
      const v1::Task whole = task.files().empty() ? session_.daemon().get(task.id()) : task;
      has_lost_files_ |= !save_files(task.id(), whole.files());
    } else if (!task.files().empty() && !session_.json && !std::exchange(has_hinted_, true)) {
      warn("task {} brought files back; 'wait --fetch' writes them here", task.id());
    }
  }

  void note(const v1::Task& task) {
    const bool has_succeeded = task.state() == v1::TASK_STATE_SUCCEEDED;
    const auto terminal = progress_->hide();
    ++ended_;
    if (!task.spec().command().get().empty()) fetch_files(task);
    if (!has_succeeded) unsuccessful_.insert(task.id());
    // Among tasks chosen by a filter, one that was retried is judged by its renewal.
    if (options_.selection.ids.empty() && task.retry_of() != 0) renewed_.push_back(task.retry_of());
    if (session_.json) {
      print_json(task);
    } else if (!has_succeeded) {
      fmt::print("{} {}\n", task.id(), printable(describe_end(task.state(), task.reason())));
    } else if (!options_.selection.ids.empty()) {
      fmt::print("{} succeeded\n", task.id());
    }
    std::fflush(stdout);
  }

  Session& session_;
  const WaitOptions& options_;
  std::optional<ProgressLine> progress_;
  std::uint64_t ended_ = 0;
  std::uint64_t retried_ = 0;
  bool has_lost_files_ = false;
  bool has_hinted_ = false;
  std::set<std::uint64_t> unsuccessful_;
  std::vector<std::uint64_t> renewed_;
  std::chrono::steady_clock::time_point leaves_at_ = std::chrono::steady_clock::time_point::max();
};

}  // namespace

void add_wait(Syntax& program) {
  Syntax verb =
      program.verb("wait", "Wait for tasks to end; exit 1 unless all succeed",
                   "  poolctl wait 12 13\n"
                   "  poolctl wait --all --timeout 1h\n"
                   "  poolctl wait --label batch=photos    # counts those that have ended too");
  auto& options = verb.hold<WaitOptions>();
  options.selection.declare(verb, "Until no task is unfinished");
  verb.option("--timeout", "DURATION", "Give up after this long, with status 124",
              [&](const std::string& text) {
                options.deadline = std::chrono::steady_clock::now() + parse_duration(text);
              });
  verb.flag("--fetch", "Write the files of their --get below the current folder", options.fetch);
  verb.action([&](Session& session) { return Waiter(session, options).wait(); });
}

}  // namespace poold::ctl
