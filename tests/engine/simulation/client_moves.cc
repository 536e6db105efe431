#include "engine/admission.h"
#include "engine/commits.h"
#include "engine/simulation/checks.h"
#include "engine/simulation/moves.h"
#include "engine/sweeps.h"

namespace poold::testing::simulation {
namespace {

void add_constraints(Simulation& sim, auto& spec) {
  if (sim.one_in(3)) spec.set_key(std::string(1 + 100 * sim.below(3), 'k'));
  if (sim.one_in(2))
    (*spec.mutable_resources())[kCpus] = std::array{0.5, 1.0, 2.0, 4.0}[sim.below(4)];
  if (sim.one_in(4)) (*spec.mutable_resources())[kGpus] = std::array{0.4, 1.0, 2.0}[sim.below(3)];
  if (sim.scene == Scene::kFleet && sim.one_in(3)) (*spec.mutable_require())["kind"] = "remote";
}

v1::TaskSpec new_spec(Simulation& sim, const std::string& name) {
  v1::TaskSpec spec;
  spec.set_pool(sim.any_pool().name);
  if (sim.one_in(2)) {
    spec.mutable_command()->add_argv("true");
    spec.mutable_command()->set_input(name);
  } else {
    spec.mutable_call()->set_handler(sim.one_in(2) ? "echo" : "warm");
    spec.mutable_call()->set_payload(name);
  }
  if (sim.one_in(6)) spec.set_priority(static_cast<int>(sim.below(3)));
  if (sim.one_in(10)) set_time(spec.mutable_delay(), 20ms);
  if (sim.one_in(sim.scene == Scene::kPlain ? 10 : 2))
    set_time(spec.mutable_timeout(), 10ms * (1 + sim.below(3)));
  if (sim.scene != Scene::kPlain) add_constraints(sim, spec);
  const std::vector<model::TaskId>& ids = sim.witness.ids();
  while (!ids.empty() && sim.one_in(5)) {
    (sim.one_in(3) ? spec.mutable_after_end() : spec.mutable_after())
        ->Add(ids[ids.size() - 1 - sim.below(std::min<std::size_t>(ids.size(), 10))]);
  }
  spec.set_hold(sim.one_in(30));
  spec.set_retries(sim.below(2));
  if (spec.has_command() && sim.one_in(2)) spec.add_no_retry_on(kExitCodeOfFailure);
  set_time(spec.mutable_retry_backoff(), 5ms);
  sim.witness.submitted(name, {.is_idempotent = spec.call().handler() == "echo",
                               .retries = spec.retries(),
                               .after = {spec.after().begin(), spec.after().end()},
                               .after_end = {spec.after_end().begin(), spec.after_end().end()},
                               .is_held = spec.hold(),
                               .is_durable = spec.pool() != "memory"});
  return spec;
}

void begin_edit(Simulation& sim, const v1::TaskEdit& changes,
                std::function<bool(const engine::Task&)> selects) {
  Simulation::Change change{std::make_shared<engine::Sweep>()};
  change.sweep->selects = std::move(selects);
  change.sweep->editing =
      std::make_unique<engine::Editing>(engine::Editing{changes, [](const auto&, const auto&) {}});
  for (Simulation::Change& other : sim.changes) {
    if (other.sweep->editing) other.is_alone = change.is_alone = false;
  }
  engine::begin_sweep(sim.state(), change.sweep);
  sim.changes.push_back(change);
}

bool is_answered(Simulation& sim, Simulation::Change& change) {
  if (!change.sweep->is_done) return false;
  if (!change.commit) {
    change.commit = std::make_shared<engine::CommitWaiter>();
    if (!engine::await_commit(sim.state(), change.commit)) change.commit->is_done = true;
  }
  if (!change.commit->is_done || !change.commit->failure.empty()) return change.commit->is_done;
  for (const model::TaskId id : change.sweep->others) {
    if (!change.sweep->editing) {
      sim.witness.cancelled(sim.world, id);
    } else if (change.is_alone) {
      sim.witness.edited(sim.world, id, change.sweep->editing->edit);
    }
  }
  return true;
}

}  // namespace

void submit(Simulation& sim) {
  Simulation::Client& client =
      sim.clients.emplace_back(Simulation::Client{std::make_shared<engine::Submission>()});
  engine::Submission& submission = *client.submission;
  submission.mailbox =
      std::make_shared<engine::Mailbox>(engine::Mailbox::Interest::kEverything, [] {});
  submission.wait_for_room = sim.one_in(2);
  submission.wait_for_result = true;
  for (client.awaited = 0; client.awaited == 0 || !sim.one_in(4); ++client.awaited) {
    const bool repeats = !sim.acknowledged.empty() && sim.one_in(10);
    const std::string name =
        repeats ? std::next(sim.acknowledged.begin(), sim.below(sim.acknowledged.size()))->first
                : fmt::format("job-{}", ++sim.jobs);
    v1::TaskSpec spec = repeats ? sim.acknowledged[name] : new_spec(sim, name);
    if (!repeats && spec.pool() != "memory" && sim.one_in(4)) {
      spec.set_request_id(name);
      sim.with_request_id[name] = spec;
    } else if (!repeats && sim.scene != Scene::kPlain && sim.one_in(8)) {
      spec.set_unique(std::to_string(sim.below(2)));
      sim.with_unique_text.insert(name);
    }
    client.names.push_back(name);
    submission.add(spec, {.id = sim.scene == Scene::kPlain ? 0U : name.back() % 3U});
  }
  sim.world.submit(client.submission);
  if (sim.scene != Scene::kPlain) check_unique_texts(sim);
}

void hang_up(Simulation& sim) {
  if (sim.clients.empty()) return;
  const auto client = sim.clients.begin() + sim.below(sim.clients.size());
  engine::abandon(sim.state(), *client->submission);
  client->submission->mailbox->close(sim.state().unread_bytes);
  sim.clients.erase(client);
}

void cancel(Simulation& sim) {
  const auto sweep = std::make_shared<engine::Sweep>();
  const bool spares_running = sim.one_in(3);
  if (!spares_running) sweep->stop_cause = model::StopCause::kCancel;
  sweep->selects = [every = 2 + sim.below(12)](const engine::Task& task) {
    return task.id % every == 0;
  };
  engine::begin_sweep(sim.state(), sweep);
  sim.changes.push_back({sweep});
}

void edit(Simulation& sim) {
  if (sim.one_in(3)) return release_all(sim);
  v1::TaskEdit changes;
  if (sim.one_in(3)) changes.set_hold(true);
  if (!changes.hold() || sim.one_in(2)) {
    changes.set_priority(static_cast<int>(sim.below(3)));
    if (sim.one_in(3)) changes.set_pool(sim.any_pool().name);
    if (sim.one_in(4)) set_time(changes.mutable_delay(), 20ms * sim.below(2));
    if (sim.one_in(4)) set_time(changes.mutable_timeout(), 2s);
    if (sim.scene != Scene::kPlain && sim.one_in(2)) add_constraints(sim, changes);
  }
  // The selection, like a filter's, can depend on what the edit changes.
  begin_edit(sim, changes,
             [every = 1 + sim.below(4),
              spared = sim.one_in(2) ? sim.any_pool().name : ""](const engine::Task& task) {
               return task.id % every == 0 && task.spec().pool() != spared;
             });
}

void release_all(Simulation& sim) {
  v1::TaskEdit changes;
  changes.set_hold(false);
  begin_edit(sim, changes, [&sim](const engine::Task& task) {
    sim.witness.may_be_released(task);
    return task.progress().is_held;
  });
}

void read_news(Simulation& sim) {
  for (Simulation::Client& client : sim.clients) {
    engine::Mailbox::News news;
    client.submission->mailbox->take(SIZE_MAX, news, sim.state().unread_bytes);
    for (const engine::Receipt& receipt : news.receipts) {
      const std::string& name = client.names[receipt.index];
      const bool is_twin =
          !receipt.error && receipt.is_repeat && sim.with_unique_text.contains(name);
      if (!is_twin) sim.witness.answered(sim.world, name, receipt);
      client.awaited -= receipt.error != nullptr;
      if (!receipt.error) sim.acknowledged.insert(sim.with_request_id.extract(name));
    }
    for (const engine::Snapshot& task : news.ended) sim.witness.ended(sim.world, task);
    client.awaited -= news.ended.size();
  }
  std::erase_if(sim.clients, [](const Simulation::Client& client) { return client.awaited == 0; });
  std::erase_if(sim.changes,
                [&sim](Simulation::Change& change) { return is_answered(sim, change); });
}

}  // namespace poold::testing::simulation
