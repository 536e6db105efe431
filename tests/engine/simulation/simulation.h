#pragma once

#include <random>

#include "engine/invariants.h"
#include "engine/witness.h"
#include "model/refusal.h"

namespace poold::testing::simulation {

using namespace std::chrono_literals;

inline constexpr std::array kPools{"ahead", "disk", "memory"};
inline constexpr const char* kSchedule = "each-minute";

// Each adds to the one before.
enum class Scene { kPlain, kSharedMachine, kFleet };

// The state of one seeded history. moves.h changes it, and checks.h judges it.
struct Simulation {
  struct Client {
    engine::SubmissionPtr submission;
    std::vector<std::string> names;
    std::size_t awaited = 0;  // Receipts and results.
  };
  // A cancel or an edit.
  struct Change {
    engine::SweepPtr sweep;
    std::shared_ptr<engine::CommitWaiter> commit;
    bool is_alone = true;  // No other edit has been under way at the same time.
  };

  explicit Simulation(unsigned seed);

  unsigned below(std::size_t bound) { return random() % bound; }
  bool one_in(unsigned count) { return below(count) == 0; }
  engine::State& state() { return *world.state; }
  engine::Pool& any_pool() { return state().pools.at(kPools[below(kPools.size())]); }
  model::AttemptId any_of(const std::map<model::AttemptId, FakeNode::Attempt>& running) {
    return std::next(running.begin(), below(running.size()))->first;
  }
  Failure any_failure() { return one_in(2) ? Failure::kPlain : static_cast<Failure>(1 + below(3)); }
  FakeRemote& any_remote() { return world.remotes[below(world.remotes.size())]; }

  std::mt19937 random;
  const Scene scene;
  const bool has_standby;  // Then it is the first of the remotes.
  Witness witness;
  const std::function<void(const model::Assignment&)> on_begin =
      [this](const model::Assignment& assignment) { witness.began(world, assignment); };
  Invariants invariants;
  World world;
  const model::Time start = world.now;
  int jobs = 0;
  std::vector<Client> clients;
  std::vector<Change> changes;
  std::vector<engine::RollPtr> rolls;
  std::set<model::TaskId> delivered;       // To the hook.
  std::set<std::string> with_unique_text;  // The names of jobs.
  // Specs to send again, by name. Only those that were acknowledged must give the same task.
  std::map<std::string, v1::TaskSpec> with_request_id;
  std::map<std::string, v1::TaskSpec> acknowledged;
};

inline void ignoring_refusal(const std::function<void()>& change) try {
  change();
} catch (const model::Refusal&) {
}

}  // namespace poold::testing::simulation
