#pragma once

#include <sys/resource.h>

#include <asio/steady_timer.hpp>
#include <memory>
#include <optional>

#include "keeper/capture.h"
#include "keeper/files.h"
#include "keeper/spawn.h"

namespace poold::keeper {

// One command or warm worker, on the keeper's thread, from its start until its exit is released:
//
//   the main process runs -> the rest of the tree lingers, and is killed -> the output is written
//   -> the files that it wants back are read -> the scratch folder is removed -> the exit is
//   reported
class Process : public std::enable_shared_from_this<Process> {
 public:
  using Clock = std::chrono::steady_clock;

  Process(Context& context, const Spawn& request);

  // Takes the request's contents. A failure to start is reported like any exit. `descriptors` are
  // those of a warm worker.
  void start(Spawn& request, const std::vector<Fd>& descriptors);
  // Call it once the process has run for a few milliseconds. It starts watching the pipes, and
  // frees the cgroup's descriptors and the child's stack, which costs more than a short command is
  // worth. Returns false if the child has yet to reach its program, so that a later call could free
  // more.
  bool prepare_for_long_run();

  // Zero unless the main process has yet to be reaped.
  pid_t pid() const { return pid_; }
  Clock::time_point started() const { return started_; }
  bool has_ended() const { return phase_ == Phase::kEnded; }
  bool is_leased() const { return is_leased_; }

  void stop(StopCause cause);
  // Stops it, or before start() keeps it from starting, and says so in its exit.
  void end_lease();
  void kill_tree();
  void peek(const Peek& request) { capture_->peek(request); }
  // The main process has been reaped, and so has every other zombie.
  void reaped(int status, const rusage& usage);
  void report_exit() const;
  // Nobody wants its exit any more. Kills it if it still runs.
  void release();

 private:
  enum class Phase { kRunning, kLingering, kCleaningUp, kEnded };

  void launch(Spawn& request, const std::vector<Fd>& descriptors);
  Launch launch_for(Spawn& request);
  void after(Clock::duration delay, void (Process::*action)());
  void fail(Failure failure, const std::string& text);

  void time_out() { stop(STOP_CAUSE_TIMEOUT); }
  void signal_group(int signal) const;
  void give_up_on_main_process();
  void await_tree();
  void clean_up();
  void fetch_files();
  void give_up_on_files();
  void remove_scratch_folder();
  void end();

  Context& context_;
  const ProcessId id_;
  const bool is_leased_;
  const Clock::duration kill_grace_;
  const Clock::duration linger_;
  const Clock::time_point started_ = Clock::now();
  const Clock::time_point timeout_at_;

  Phase phase_ = Phase::kRunning;
  std::unique_ptr<Spawning> spawning_;
  pid_t pid_ = 0;
  pid_t group_ = 0;  // Zero once it has been seen empty, after which the number can be reused.
  std::optional<Cgroup> cgroup_;
  std::string scratch_;
  std::shared_ptr<const Fetch> fetch_;  // Until the files have been read, if it wants any.
  std::optional<std::size_t> ledger_slot_;
  std::shared_ptr<Capture> capture_;

  asio::steady_timer timer_;  // For whatever the phase is waiting for.
  Clock::time_point linger_until_;
  Clock::duration poll_interval_{};
  std::optional<Clock::time_point> killed_at_;
  bool is_stopping_ = false;
  bool is_released_ = false;
  ToServer exit_message_;
  Exit& exit_ = *exit_message_.mutable_exit();
};

}  // namespace poold::keeper
