#include "engine/fake_remote.h"

#include "engine/invariants.h"
#include "engine/remote_nodes.h"
#include "model/refusal.h"

namespace poold::testing {

FakeRemote::FakeRemote(v1::Node offer, std::uint64_t first_id,
                       std::function<void(const model::Assignment&)> on_begin)
    : offer_(std::move(offer)),
      on_begin_(std::move(on_begin)),
      keeper_id_(first_id),
      server_id_(first_id) {}

void FakeRemote::join(engine::State& state) {
  hang_up();
  model::Greeting greeting{.offer = offer_, .facts = {keeper_id_}, .server_id = server_id_};
  greeting.can_roll = true;
  for (const auto& [id, attempt] : running) greeting.held.insert(id);
  for (const auto& [id, ended] : ends_) greeting.held.insert(id);
  const auto link = std::make_shared<engine::Link>();
  try {
    engine::join(state, std::move(greeting), link);
  } catch (const model::Refusal&) {
    return;
  }
  link_ = link;
  heartbeat(state);
}

void FakeRemote::heartbeat(engine::State& state) {
  if (!is_connected()) return;
  lease_end_ = state.now + on_heartbeat(state, *node_on(state, *link_), /*is_leaving=*/false);
}

void FakeRemote::hang_up(engine::State* state) {
  if (state != nullptr && is_connected()) disconnect(*state, *node_on(*state, *link_));
  link_.reset();
  reports_.clear();
}

void FakeRemote::reload(v1::Node offer) {
  hang_up();
  offer_ = std::move(offer);
}

void FakeRemote::restart_server() {
  hang_up();
  ++server_id_;
  for (const model::AttemptId id : std::exchange(calls_, {})) {
    running.erase(id);
    ends_.erase(id);
  }
}

void FakeRemote::reboot() {
  restart_server();
  ++keeper_id_;
  running.clear();
  ends_.clear();
  begun_ahead_.clear();
}

void FakeRemote::trade_places(FakeNode& leader, const std::string& name, model::Time lease_end) {
  restart_server();
  FakeNode::Machine machine{keeper_id_, running, ends_, begun_ahead_};
  leader.swap_machine(machine);
  keeper_id_ = machine.keeper_id;
  running = machine.commands;
  ends_ = machine.exits;
  begun_ahead_ = machine.begun_ahead;
  offer_.set_name(name);
  lease_end_ = lease_end;
}

bool FakeRemote::obey_an_order(model::Time now) {
  if (!is_connected() || link_->orders.empty()) return false;
  const model::Order& order = link_->orders.front().order;
  if (const auto* begin = std::get_if<model::order::Start>(&order)) {
    start(begin->assignment, now);
  } else if (const auto* stop = std::get_if<model::order::Stop>(&order)) {
    if (running.contains(stop->id)) running[stop->id].stop_cause = stop->cause;
  } else if (const auto* release = std::get_if<model::order::Release>(&order)) {
    running.erase(release->id);
    ends_.erase(release->id);
  } else if (const auto* roll = std::get_if<model::order::Roll>(&order)) {
    reports_.push_back({0, model::report::Rolled{roll->id}});
  }
  link_->orders.pop_front();
  return true;
}

void FakeRemote::start(const model::Assignment& assignment, model::Time now) {
  const model::AttemptId id = assignment.id;
  if (ends_.contains(id)) return reports_.push_back({id.number, ends_[id]});
  if (running.contains(id)) return;
  expect(std::ranges::count(offer_.pools(), assignment.pool->name) > 0,
         "{} was given a task of a pool that it does not serve", offer_.name());
  const bool is_too_late = assignment.may_be_retried && now >= lease_end_;
  if (!is_too_late && on_begin_) on_begin_(assignment);
  running[id] = {.pool = assignment.pool->name,
                 .holds_slot = assignment.holds_slot,
                 .grants = assignment.grants,
                 .is_leased = assignment.may_be_retried};
  if (assignment.spec->is_call()) calls_.insert(id);
  if (is_too_late) end(id, v1::TASK_STATE_INTERRUPTED);
}

bool FakeRemote::deliver_a_report(engine::State& state) {
  if (!is_connected() || reports_.empty()) return false;
  on_report(state, *node_on(state, *link_), reports_.front());
  reports_.pop_front();
  return true;
}

void FakeRemote::end(model::AttemptId id, v1::TaskState state, Failure failure) {
  ends_[id] = {.task = id.task,
               .outcome = {.state = state},
               .stopped_by = running.extract(id).mapped().stop_cause};
  describe_failure(failure, ends_[id]);
  reports_.push_back({id.number, ends_[id]});
}

void FakeRemote::report_progress(model::AttemptId id) {
  if (calls_.contains(id)) reports_.push_back({id.number, progress_of(id)});
}

void FakeRemote::pass_time(model::Time now, Duration kill_grace) {
  if (now < lease_end_ + kill_grace) return;
  for (auto next = running.begin(); next != running.end();) {
    const auto& [id, attempt] = *next++;
    if (attempt.is_leased) end(id, v1::TASK_STATE_INTERRUPTED);
  }
}

}  // namespace poold::testing
