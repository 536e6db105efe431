#include "engine/fake_node.h"

#include <algorithm>

namespace poold::testing {

using model::AttemptId;

model::report::Progressed progress_of(AttemptId id) {
  const auto progress = std::make_shared<v1::CallProgress>();
  progress->set_total(id.task);
  progress->set_done(id.number);
  return {id.task, progress};
}

void describe_failure(Failure failure, model::report::Ended& ended) {
  if (ended.outcome.state != v1::TASK_STATE_FAILED) return;
  ended.is_permanent = failure == Failure::kPermanent;
  if (ended.is_permanent) ended.outcome.reason = kReasonOfPermanentFailure;
  if (failure == Failure::kTryLater) ended.retry_after = std::chrono::milliseconds(30);
  if (failure == Failure::kExitCode) ended.outcome.exit_code = kExitCodeOfFailure;
}

void FakeNode::accept(std::vector<model::Order>& given) {
  std::ranges::move(given, std::back_inserter(orders));
  given.clear();
}

void FakeNode::take_reports(std::vector<model::Report>& taken) {
  std::ranges::move(reports, std::back_inserter(taken));
  reports.clear();
}

bool FakeNode::obey_an_order() {
  if (orders.empty()) return false;
  std::visit([this](const auto& order) { obey(order); }, orders.front());
  orders.pop_front();
  return true;
}

void FakeNode::obey(const model::order::Start& order) {
  const model::Assignment& assignment = order.assignment;
  const AttemptId id = assignment.id;
  const std::string handler = assignment.spec->is_call() ? assignment.spec->handler() : "";
  if (const auto exit = exits_.find(id); exit != exits_.end()) {
    reports.emplace_back(exit->second);
  } else if (running.contains(id)) {
    running[id].is_attached = true;
  } else if (broken_.contains({assignment.pool->name, handler})) {
    reports.emplace_back(model::report::Declined{id.task});
  } else {
    if (assignment.is_ahead_of_store) begun_ahead_.insert(id);
    if (on_begin_) on_begin_(assignment);
    running[id] = {assignment.pool->name, handler, assignment.holds_slot};
    running[id].grants = assignment.grants;
    running[id].is_leased = assignment.may_be_retried;
  }
}

void FakeNode::obey(const model::order::Reserve& order) {
  reserved_[order.assignment.pool->name].push_back(order.assignment);
}

void FakeNode::obey(const model::order::Recall& order) {
  reserved_.erase(order.pool);
  reports.emplace_back(model::report::Recalled{order.pool});
}

void FakeNode::obey(const model::order::Stop& order) {
  if (const auto found = running.find(order.id); found != running.end()) {
    found->second.stop_cause = std::max(found->second.stop_cause, order.cause);
  }
}

void FakeNode::obey(const model::order::Release& order) {
  running.erase(order.id);
  exits_.erase(order.id);
}

void FakeNode::end(AttemptId id, v1::TaskState state, model::Time now, Duration run_time,
                   Failure failure) {
  const Attempt attempt = running.extract(id).mapped();
  model::report::Ended ended{.task = id.task,
                             .time = now,
                             .outcome = {.state = state, .run_time = run_time},
                             .stopped_by = attempt.stop_cause};
  describe_failure(failure, ended);
  if (attempt.handler.empty()) exits_[id] = ended;
  if (!attempt.is_attached) return;
  std::deque<model::Assignment>& reserved = reserved_[attempt.pool];
  ended.began_next = attempt.holds_slot && !reserved.empty();
  reports.emplace_back(ended);
  if (!ended.began_next) return;
  obey(model::order::Start{reserved.front()});
  reserved.pop_front();
}

void FakeNode::report_progress(AttemptId id) {
  if (!running.at(id).handler.empty()) reports.emplace_back(progress_of(id));
}

void FakeNode::set_broken(const std::string& pool, const std::string& handler, bool is_broken) {
  if (is_broken) {
    broken_.insert({pool, handler});
  } else if (broken_.erase({pool, handler}) > 0) {
    reports.emplace_back(model::report::Ready{pool, handler});
  }
}

void FakeNode::lose_server() {
  orders.clear();
  reports.clear();
  reserved_.clear();
  broken_.clear();
  std::erase_if(running, [](const auto& entry) { return !entry.second.handler.empty(); });
  for (auto& [id, attempt] : running) attempt.is_attached = false;
}

void FakeNode::lose_power() {
  lose_server();
  ++keeper_id_;
  running.clear();
  exits_.clear();
  begun_ahead_.clear();
}

void FakeNode::swap_machine(Machine& other) {
  lose_server();
  std::swap(keeper_id_, other.keeper_id);
  std::swap(running, other.commands);
  std::swap(exits_, other.exits);
  std::swap(begun_ahead_, other.begun_ahead);
  for (auto& [id, attempt] : running) attempt.is_attached = false;
}

std::set<AttemptId> FakeNode::held() const {
  std::set<AttemptId> ids;
  for (const auto& [id, attempt] : running) ids.insert(id);
  for (const auto& [id, exit] : exits_) ids.insert(id);
  return ids;
}

}  // namespace poold::testing
