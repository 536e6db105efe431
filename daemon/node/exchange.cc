#include "node/exchange.h"

namespace poold::node {

namespace order = model::order;

void Exchange::add_plugins(const Plugins& plugins) {
  const MutexLock lock(mutex_);
  plugins_.insert(plugins.begin(), plugins.end());
}

void Exchange::begin_leasing() {
  const MutexLock lock(mutex_);
  is_leasing_ = true;
}

void Exchange::accept(std::vector<model::Order>& orders) {
  const MutexLock lock(mutex_);
  for (model::Order& next : orders) {
    std::visit([this](auto& order) ABSL_NO_THREAD_SAFETY_ANALYSIS { take(order); }, next);
  }
  orders.clear();
}

void Exchange::take(order::Start& order) {
  order.assignment.may_be_retried &= is_leasing_;
  const NativeFunction function = direct_function(order.assignment);
  if (function == nullptr) return take(model::Order(std::move(order)));
  effects_.calls.push_back(&add_call(std::move(order.assignment), function));
}

void Exchange::take(order::Reserve& order) {
  order.assignment.may_be_retried &= is_leasing_;
  reserved_[order.assignment.pool->name].push_back(std::move(order.assignment));
}

void Exchange::take(order::Recall& order) {
  reserved_.erase(order.pool);
  reports_.emplace_back(model::report::Recalled{order.pool});
}

void Exchange::take(order::Stop& order) {
  if (!stop_call(order.id, order.cause)) take(model::Order(order));
}

void Exchange::take(model::Order order) {
  effects_.wake_node_thread |= orders_.empty();
  orders_.push_back(std::move(order));
}

NativeCall& Exchange::add_call(model::Assignment assignment, NativeFunction function) {
  NativeCall& call = calls_.emplace_front(std::move(assignment), function);
  call.place = calls_.begin();
  return call;
}

bool Exchange::stop_call(model::AttemptId id, model::StopCause cause) {
  for (NativeCall& call : calls_) {
    if (call.assignment.id != id) continue;
    call.stop_cause = std::max(call.stop_cause.load(), cause);
    return true;
  }
  return false;
}

NativeFunction Exchange::direct_function(const model::Assignment& assignment) const {
  return assignment.may_be_retried ? nullptr : native_function(assignment, plugins_);
}

Exchange::Effects Exchange::take_effects() {
  const MutexLock lock(mutex_);
  return std::exchange(effects_, {});
}

void Exchange::take_reports(std::vector<model::Report>& reports) {
  const MutexLock lock(mutex_);
  reports.swap(reports_);
}

std::vector<model::Order> Exchange::take_orders() {
  const MutexLock lock(mutex_);
  return std::exchange(orders_, {});
}

NativeCall* Exchange::add_native(const model::Assignment& assignment) {
  const MutexLock lock(mutex_);
  const NativeFunction function = native_function(assignment, plugins_);
  return function != nullptr ? &add_call(assignment, function) : nullptr;
}

void Exchange::stop_native(model::AttemptId id, model::StopCause cause) {
  const MutexLock lock(mutex_);
  stop_call(id, cause);
}

Exchange::Effects Exchange::report(model::Report report) {
  const MutexLock lock(mutex_);
  reports_.push_back(std::move(report));
  return {.report_now = true};
}

// Ends are reported in batches: once there are as many of them as there are reservations left. That
// leaves the engine time to send more before those run out.
std::optional<model::Assignment> Exchange::note_end(const model::Assignment& assignment,
                                                    model::report::Ended& ended) {
  std::optional<model::Assignment> next;
  std::size_t left = 0;
  const auto reserved = reserved_.find(assignment.pool->name);
  if (assignment.holds_slot && reserved != reserved_.end() && !reserved->second.empty()) {
    next = std::move(reserved->second.front());
    reserved->second.pop_front();
    left = reserved->second.size();
  }
  ended.began_next = next.has_value();
  reports_.emplace_back(std::move(ended));
  if (!next || reports_.size() >= std::max(left, next->is_ahead_of_store ? 0 : kLeastBatch)) {
    effects_.report_now = true;
  } else if (!std::exchange(has_report_timer_, true)) {
    effects_.report_soon = true;
  }
  return next;
}

Exchange::Effects Exchange::end(const model::Assignment& assignment, model::report::Ended ended) {
  const MutexLock lock(mutex_);
  if (auto next = note_end(assignment, ended)) {
    order::Start start{std::move(*next)};
    take(start);
  }
  return std::exchange(effects_, {});
}

Exchange::Effects Exchange::end(NativeCall& call, model::report::Ended ended, bool& goes_on) {
  const MutexLock lock(mutex_);
  std::optional<model::Assignment> next = note_end(call.assignment, ended);
  call.function = next ? direct_function(*next) : nullptr;
  goes_on = call.function != nullptr;
  if (goes_on) {
    call.assignment = std::move(*next);
    call.stop_cause.store(model::StopCause::kNone, std::memory_order_relaxed);
  } else {
    calls_.erase(call.place);
    if (next) take(model::Order(order::Start{std::move(*next)}));
  }
  return std::exchange(effects_, {});
}

void Exchange::report_timer_fired() {
  const MutexLock lock(mutex_);
  has_report_timer_ = false;
}

}  // namespace poold::node
