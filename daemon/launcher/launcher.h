#pragma once

#include "launcher/host.h"
#include "launcher/rule.h"
#include "launcher/slurm.h"
#include "store/records.pb.h"

namespace poold::launcher {

// One [launchers.NAME] and its allocations. An allocation is a job, the node that it runs and that
// node's token, all with one name. For the launchers' thread.
//
// Each launch and each cancel is stored first. So a later server finds every job, and one that has
// lost the store to another can do neither.
class Launcher {
 public:
  Launcher(const Host& host, std::string name) : host_(host), name_(std::move(name)) {}

  // Also forgets its failures, and what its nodes were like.
  void configure(config::LauncherSettings settings);
  void restore(const std::string& name, const stored::Allocation& record, Time now);

  bool has_allocations() const { return !allocations_.empty(); }
  // When something last happened that Slurm's listing will soon show, or explain.
  Time changed_at() const { return changed_at_; }
  // Whether a node is kept from work until its job has been seen to run.
  bool awaits_listing() const;

  // A round is these, in this order. Most rounds have no listing.
  void take_listing(const std::vector<slurm::Job>& jobs, model::WallTime asked_at, Time now);
  void watch_nodes(Time now);
  service::Prospect prospect(Time now) const;
  void act(const service::Demand& demand, Time now);

  std::vector<std::string> warnings(Time now) const;

 private:
  struct Allocation {
    std::string name;
    stored::Allocation record;
    Time launched_at;
    Time needed_at;
    bool may_be_sample = false;  // It has the present settings, and has not served yet.

    // By the latest listing. A stored id is not cancelled until one has shown that it is ours.
    bool is_listed = false;
    slurm::Job::Stage stage = slurm::Job::Stage::kPending;
    std::string reason;
    std::optional<Time> running_since;
    std::optional<Time> cancelled_at;

    std::optional<service::NodeActivity> node;
  };

  Bounds bounds() const { return {settings_.min, settings_.max, settings_.keep_alive}; }
  std::vector<Machine> machines() const;
  std::filesystem::path log_of(const Allocation& allocation) const;

  void follow_job(Allocation& allocation, const slurm::Job& job, model::WallTime asked_at,
                  Time now);
  void note_end_of_job(Allocation& allocation, const slurm::Job* job, Time now);
  void watch_node(Allocation& allocation, Time now);

  // False if it failed.
  bool launch();
  void release(Allocation& allocation, std::string_view why);
  void cancel_released(Time now);
  // False while its node's attempts have yet to be given up.
  bool forget(const Allocation& allocation);

  void fail(const std::string& why, Time now);
  void fail_with_log(const Allocation& allocation, std::string why, Time now);
  // Tells the store and the engine what the record says now.
  void publish(const Allocation& allocation);
  void await_store() const;

  const Host& host_;
  const std::string name_;
  config::LauncherSettings settings_;
  std::vector<Allocation> allocations_;  // Oldest first.
  std::optional<service::Sample> sample_;
  Backoff backoff_;
  std::string failure_;
  std::string cancel_failure_;
  Time changed_at_;
};

}  // namespace poold::launcher
