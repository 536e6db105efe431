#pragma once

#include <atomic>

#include "fleet/output_reads.h"
#include "fleet/profiles.h"

namespace poold::fleet {

// Stands in for the engine on a node: it passes the server's orders to the machine, and keeps each
// end until the server releases it, through any number of streams. For the loop's thread, and it
// lives as long as the process.
class Agent {
 public:
  struct Holdings {
    std::size_t attempts = 0;  // Running, or ended and not yet released.
    std::size_t running = 0;
    std::size_t calls = 0;  // Of the attempts, those that end with this process.
  };

  // Blocks, and is for another thread. `wake` is called when there are reports to take.
  Agent(Executor& executor, node::Node& node, config::Settings settings,
        std::function<void()> wake);

  // Begins a stream. No order of an earlier one may follow.
  void greet(wire::Greeting& greeting);
  // Before the stream's first lease is taken up.
  void limit_kill_grace(Duration kill_grace);
  void obey(const wire::Orders& batch);
  void take_reports(wire::Reports& batch);

  // The node must have been prepared for these settings. A new stream must follow.
  void reload(config::Settings settings);
  const config::Settings& settings() const { return *profiles_.settings(); }
  // Stops all that runs, and all that it is told to start from now on.
  void interrupt();
  Holdings holdings() const;

 private:
  struct Attempt {
    enum class Phase {
      kInherited,  // The keeper has it from an earlier process, and may know its end already.
      kDeferred,   // It waits for an attempt that is being killed.
      kRunning,
      kEnded,
    };

    bool is_running() const { return phase == Phase::kRunning; }
    bool is_call() const { return spec && spec->is_call(); }

    Phase phase = Phase::kInherited;
    std::optional<model::Spec> spec;
    model::Assignment assignment;
    bool is_wanted = false;                  // This stream has had its Start.
    bool is_unknown = false;                 // It was inherited, and its spec is made up.
    std::shared_ptr<wire::Report> progress;  // Also in unsent_ until it is sent.
    std::shared_ptr<wire::Report> end;
  };
  using Attempts = std::map<model::AttemptId, Attempt>;
  using Phase = Attempt::Phase;

  void obey(const wire::Order& order);
  void start(const wire::Start& order);
  bool must_wait(const model::Assignment& assignment) const;
  void launch(Attempt& attempt);
  void launch_deferred();
  void stop(Attempts::value_type& entry, model::StopCause cause);
  void roll(const wire::Roll& order);
  void release(model::AttemptId id);
  void forget(model::AttemptId id);
  void flush();

  void collect_reports();
  void on_report(model::report::Ended& ended);
  void on_report(const model::report::Declined& declined);
  void on_report(const model::report::Ready& ready);
  void on_report(const model::report::Progressed& progressed);
  void on_report(const model::report::Rolled& rolled);
  void send_progress(const Attempt& attempt);
  void on_report(const model::report::Recalled& /*recalled*/) {}  // Nothing is reserved here.
  void note_end(Attempts::value_type& entry, model::report::Ended& ended);
  void decline(Attempts::iterator entry);

  Executor& executor_;
  node::Node& node_;
  const std::function<void()> wake_;
  const std::uint64_t server_id_;
  Duration shortest_kill_grace_;
  Profiles profiles_;
  OutputReads reads_;
  // The machine's reports name only the task, so at most one attempt of each is ever kRunning.
  Attempts held_;
  Attempts released_;  // Still being killed, or having their files removed.
  std::vector<model::AttemptId> deferred_;
  std::set<std::string> dropped_pools_;  // No longer served, so no Shrink will come for them.
  std::vector<model::Order> orders_;     // For the machine.
  std::deque<std::shared_ptr<wire::Report>> unsent_;
  bool is_interrupting_ = false;
  std::atomic<bool> is_collection_due_{false};
};

}  // namespace poold::fleet
