#include "node/lease.h"

namespace poold::node {

using model::AttemptId;
using model::StopCause;

void note_end_of_lease(model::Outcome& outcome) {
  outcome.state = v1::TASK_STATE_INTERRUPTED;
  outcome.reason = "interrupted because its node was out of touch with the server for too long";
}

void Lease::renew(keeper::BootTime end, Duration kill_grace) {
  if (timer_ && end == end_) return;
  if (!timer_) timer_.emplace(io_, [this] { stop_calls(); });
  end_ = end;
  kill_grace_ = kill_grace;
  timer_->set(end);
  tell_keeper();
}

void Lease::admit(const model::Assignment& call) {
  calls_[call.id].unbegun = call;
  if (is_over()) return refuse(call.id);
  if (calls_.size() == 1) tell_keeper();
  keeper_.when_sent([this, id = call.id] { begin(id); });
}

void Lease::begin(AttemptId id) {
  const auto found = calls_.find(id);
  if (found == calls_.end()) return;
  is_over() ? refuse(id) : actions_.begin(*std::exchange(found->second.unbegun, {}));
}

void Lease::refuse(AttemptId id) {
  calls_.at(id).stopped_at = end_;
  withdraw(id, StopCause::kDaemonStop);
}

void Lease::withdraw(AttemptId id, StopCause cause) {
  const auto found = calls_.find(id);
  if (found == calls_.end() || !found->second.unbegun) return;
  actions_.end_unbegun(*std::exchange(found->second.unbegun, {}),
                       {.task = id.task,
                        .time = model::Clock::now(),
                        .outcome = model::Outcome::failure({}),
                        .stopped_by = cause});
}

void Lease::stop_calls() {
  if (!is_over()) return;
  std::vector<AttemptId> ids;  // A copy, as stopping a call may erase it from calls_.
  for (auto& [id, call] : calls_) {
    if (call.stopped_at) continue;
    call.stopped_at = end_;
    ids.push_back(id);
  }
  for (const AttemptId id : ids) actions_.stop(id, StopCause::kDaemonStop);
}

void Lease::on_end(AttemptId id, model::report::Ended& ended) {
  const auto found = calls_.find(id);
  if (found == calls_.end()) return;
  if (found->second.stopped_at && ended.stopped_by == StopCause::kDaemonStop) {
    ended.stopped_by = StopCause::kNone;
    ended.result.clear();
    note_end_of_lease(ended.outcome);
  }
  forget(found);
}

void Lease::on_declined(model::TaskId task) {
  const auto found = calls_.lower_bound({task, 0});
  if (found != calls_.end() && found->first.task == task) forget(found);
}

void Lease::forget(std::map<AttemptId, Call>::iterator call) {
  const bool was_stopped = call->second.stopped_at.has_value();
  calls_.erase(call);
  if (was_stopped || calls_.empty()) tell_keeper();
}

void Lease::tell_keeper() {
  keeper::ToKeeper message;
  keeper::Lease& lease = *message.mutable_lease();
  lease.set_end_ns(end_.count());
  lease.set_kill_grace_ns(kill_grace_.count());
  keeper::BootTime calls_end = end_;
  for (const auto& [id, call] : calls_) {
    calls_end = std::min(calls_end, call.stopped_at.value_or(end_));
  }
  if (!calls_.empty()) lease.set_calls_end_ns(calls_end.count());
  keeper_.send(message);
}

}  // namespace poold::node
