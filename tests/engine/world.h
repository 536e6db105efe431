#pragma once

#include "engine/fake_node.h"
#include "engine/fake_remote.h"
#include "engine/fake_store.h"
#include "engine/state.h"

namespace poold::testing {

// The real engine between a fake clock, store and nodes. Nothing happens unless the test makes it.
struct World {
  World(config::Settings its_settings, engine::Pace its_pace,
        std::function<void(const model::Assignment&)> on_begin = {});

  // Recovers a new engine from the store and the node, in place of any other.
  void start_server();
  // Ends the server process, and makes the standby's machine the leader's. The machine that led
  // stands by in its place. start_server() must follow.
  void trade_places(FakeRemote& standby);
  // Call it after each event.
  void step();
  void pass(Duration time);

  // These return whether there was anything to do.
  bool deliver_reports(std::size_t most);
  bool begin_commit();
  bool end_commit(store::CommitResult::Outcome outcome);
  // Lets the store and the nodes do all that they have been asked to. No attempt ends.
  void settle();

  // Looks up what the submission refers to, as the service does, and submits it.
  void submit(const engine::SubmissionPtr& submission);
  // Null if there is none.
  engine::TaskPtr find(model::TaskId id);

  std::shared_ptr<const config::Settings> settings;
  const engine::Pace pace;
  FakeStore store;
  FakeNode node;
  std::deque<FakeRemote> remotes;
  model::Time now = model::Time() + std::chrono::days(1);
  std::optional<engine::Commit> commit;  // Under way.
  std::optional<engine::State> state;
  std::optional<model::Time> next_step;
};

}  // namespace poold::testing
