#pragma once

#include <chrono>
#include <optional>

#include "exec/executor.h"
#include "exec/keeper_link.h"
#include "exec/worker_protocol.h"
#include "output/writer.h"

namespace poold::exec {

// One long-lived worker process. Used by one thread at a time. Destroying it stops the process.
//
// The functions that wait copy what the worker prints to `log`, and give up when the attempt is
// interrupted. They throw std::runtime_error, saying what the worker did, if it is of no more use.
class WarmWorker {
 public:
  // Starts the process without waiting for it.
  WarmWorker(KeeperLink& keeper, const config::HandlerSettings& handler, const PoolProfile& pool,
             const config::Settings& settings);

  bool await_ready(const Assignment& assignment, output::Writer& log);
  std::optional<WorkerFrame> call(const Assignment& assignment, output::Writer& log);
  // Returns once the process is gone.
  void stop(output::Writer& log);

  // Whether it can still serve this pool: it has not died, spoken unasked, or got an old profile.
  bool suits(const PoolProfile& pool) const;
  std::uint64_t calls() const { return calls_; }

 private:
  using Clock = std::chrono::steady_clock;

  std::optional<WorkerFrame> exchange(std::string_view request, const Assignment& assignment,
                                      output::Writer& log,
                                      std::optional<Clock::time_point> deadline);
  void receive(output::Writer& log);
  void copy_output(output::Writer& log);

  KeeperLink& keeper_;
  const keeper::ProcessId id_;
  const PoolProfile profile_;
  const Clock::time_point start_deadline_;
  const Fd interrupted_;  // An eventfd, to end a poll().
  Fd channel_;
  Fd output_;
  KeeperLink::Child child_;
  std::string received_;
  bool ready_ = false;
  std::uint64_t calls_ = 0;
};

}  // namespace poold::exec
