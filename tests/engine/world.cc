#include "engine/world.h"

#include "engine/admission.h"
#include "engine/commits.h"
#include "engine/shutdown.h"
#include "engine/step.h"
#include "service/recovery.h"

namespace poold::testing {

using Fate = store::CommitResult::Outcome;

namespace {

// The test ends a leader itself, so its lease always holds.
class EndlessTerm final : public service::Term {
 public:
  const Facts& facts() const override { return facts_; }
  void confirm() const override {}
  [[noreturn]] void end(const std::string& why) const override { throw std::logic_error(why); }

 private:
  Facts facts_;
};

}  // namespace

World::World(config::Settings its_settings, engine::Pace its_pace,
             std::function<void(const model::Assignment&)> on_begin)
    : settings(std::make_shared<config::Settings>(std::move(its_settings))),
      pace(its_pace),
      node(std::move(on_begin)) {
  start_server();
}

void World::start_server() {
  commit.reset();
  for (FakeRemote& remote : remotes) remote.hang_up();
  state.emplace(settings, node.facts(), /*seed=*/1, pace);
  state->now = now;
  state->wall_now = Duration(now.time_since_epoch()).count();
  const EndlessTerm term;
  service::recover(*state, store, node, config::shares_store(*settings) ? &term : nullptr);
  step();
  engine::begin_serving(*state);
  step();
}

void World::trade_places(FakeRemote& standby) {
  const auto next = std::make_shared<config::Settings>(*settings);
  next->node.name = standby.offer().name();
  standby.trade_places(node, settings->node.name, now + settings->node_timeout);
  settings = next;
}

void World::step() {
  next_step = engine::step(*state);
  node.accept(state->effects.orders);
  state->effects = {};
}

void World::pass(Duration time) {
  state->now = now += time;
  state->wall_now += time.count();
  for (FakeRemote& remote : remotes) remote.pass_time(now, settings->kill_grace);
  step();
}

bool World::deliver_reports(std::size_t most) {
  if (node.reports.empty()) return false;
  for (; most > 0 && !node.reports.empty(); --most, node.reports.pop_front()) {
    engine::on_reports(*state, {&node.reports.front(), 1});
  }
  step();
  return true;
}

bool World::begin_commit() {
  if (const auto due = state->journal.due_time(now); !due || *due > now) return false;
  const bool was_full = state->journal.is_full();
  commit = state->journal.begin();
  if (was_full) step();
  commit->complete();
  return true;
}

bool World::end_commit(Fate outcome) {
  if (!commit) return false;
  const store::CommitResult result = outcome == Fate::kCommitted
                                         ? store.commit(commit->changes)
                                         : store::CommitResult{outcome, "a fault"};
  engine::on_commit_result(*state, *commit, result);
  if (outcome != Fate::kUnknown) commit.reset();
  step();
  return true;
}

void World::settle() {
  for (bool has_moved = true; has_moved;) {
    has_moved = end_commit(Fate::kCommitted) || begin_commit() || node.obey_an_order() ||
                deliver_reports(SIZE_MAX);
    for (FakeRemote& remote : remotes) {
      if (!remote.obey_an_order(now) && !remote.deliver_a_report(*state)) continue;
      has_moved = true;
      step();
    }
    if (has_moved) continue;
    // A commit may be waiting a moment for company.
    const model::Time next = std::min(next_step.value_or(model::Time::max()),
                                      state->journal.due_time(now).value_or(model::Time::max()));
    has_moved = next <= now + std::chrono::milliseconds(1);
    if (has_moved) pass(next - now);
  }
}

void World::submit(const engine::SubmissionPtr& submission) {
  engine::claim_drafts(*state, *submission);
  for (engine::Draft& draft : submission->drafts) {
    draft.original = find(store.task_for_request(0, std::string(draft.task->spec().request_id())));
    for (const model::TaskId id : draft.after) draft.unmet.push_back(find(id));
  }
  engine::submit(*state, submission);
  step();
}

engine::TaskPtr World::find(model::TaskId id) {
  if (engine::Task* task = state->find(id)) return engine::TaskPtr(*task);
  const std::optional<store::TaskRow> row = store.task(id);
  v1::TaskSpec spec;
  return row ? engine::task_from_row(*row, spec) : engine::TaskPtr();
}

}  // namespace poold::testing
