#include "node/crews.h"

namespace poold::node {

Crews::Crews(Crew::Context context) : context_(std::move(context)) {
  context_.on_start_decided = [this] { review(); };
}

void Crews::configure(const model::ProfilePtr& pool) {
  PoolCrews& crews = pools_[pool->name];
  crews.profile = pool;
  for (auto& [handler, crew] : crews.by_handler) crew.configure(pool);
  if (!crews.by_handler.empty()) review();
}

void Crews::prestart(const std::string& pool, std::size_t count) {
  const model::ProfilePtr& profile = pools_.at(pool).profile;
  for (const auto& [name, handler] : profile->settings->handlers) {
    if (!handler.worker.empty()) crew_for(profile, name).prestart(count);
  }
}

void Crews::shrink(const std::string& pool, std::size_t count) {
  for (auto& [handler, crew] : pools_.at(pool).by_handler) crew.shrink(count);
}

void Crews::start(const model::Assignment& assignment) {
  crew_for(assignment.pool, assignment.spec->handler()).start(assignment);
}

void Crews::stop(model::AttemptId id, model::StopCause cause) {
  for (auto& [name, crews] : pools_) {
    for (auto& [handler, crew] : crews.by_handler) crew.stop(id, cause);
  }
}

bool Crews::peek(model::AttemptId id, std::optional<std::uint64_t> larger_than) {
  for (auto& [name, crews] : pools_) {
    for (auto& [handler, crew] : crews.by_handler) {
      if (crew.peek(id, larger_than)) return true;
    }
  }
  return false;
}

Crew& Crews::crew_for(const model::ProfilePtr& pool, const std::string& handler) {
  return pools_[pool->name].by_handler.try_emplace(handler, context_, handler, pool).first->second;
}

void Crews::when_settled(std::shared_ptr<std::promise<void>> promise) {
  awaiting_settlement_.push_back(std::move(promise));
  review();
}

void Crews::review() {
  std::vector<WorkerTrouble> troubles;
  bool is_settled = true;
  for (const auto& [name, crews] : pools_) {
    for (const auto& [handler, crew] : crews.by_handler) {
      if (!crew.trouble().empty()) troubles.push_back({name, crew.trouble()});
      is_settled &= !crew.is_starting_workers();
    }
  }
  {
    const MutexLock lock(mutex_);
    troubles_ = std::move(troubles);
  }
  if (!is_settled) return;
  for (const auto& promise : std::exchange(awaiting_settlement_, {})) promise->set_value();
}

std::vector<WorkerTrouble> Crews::troubles() const {
  const MutexLock lock(mutex_);
  return troubles_;
}

}  // namespace poold::node
