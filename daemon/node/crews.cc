#include "node/crews.h"

namespace poold::node {

namespace {

std::size_t workers_in(const std::list<Crew>& crews) {
  std::size_t count = 0;
  for (const Crew& crew : crews) count += crew.size();
  return count;
}

// What is left of `bound` for one crew, beside the workers of the others.
std::size_t room_for(const Crew& crew, const std::list<Crew>& crews, std::size_t bound) {
  return bound - std::min(bound, workers_in(crews) - crew.size());
}

// Dismisses idle workers of all but `kept`, until there are no more than `bound` in all.
void shrink_others(const Crew& kept, std::list<Crew>& crews, std::size_t bound) {
  for (Crew& crew : crews) {
    if (&crew == &kept) continue;
    if (const std::size_t room = room_for(crew, crews, bound); room < crew.size())
      crew.shrink(room);
  }
}

}  // namespace

Crews::Crews(Crew::Context context) : context_(std::move(context)) {
  context_.on_start_decided = [this] { review(); };
}

template <class Visit>
void Crews::for_each_crew(Visit visit) {
  for (auto& pool : pools_) {
    for (auto& handler : pool.second.by_handler) {
      for (Crew& crew : handler.second) visit(pool.first, crew);
    }
  }
}

void Crews::configure(const model::ProfilePtr& pool) {
  described_.configure(pool);
  PoolCrews& all = pools_[pool->name];
  all.profile = pool;
  for (auto& [handler, crews] : all.by_handler) {
    for (Crew& crew : crews) crew.configure(pool);
  }
  if (!all.by_handler.empty()) review();
}

void Crews::prestart(const std::string& pool, std::size_t count) {
  auto& [profile, by_handler] = pools_.at(pool);
  for (const auto& [name, handler] : profile->settings->handlers) {
    const std::optional<model::Grants> grants = default_grants(*profile, name);
    if (handler.worker.empty() || !grants) continue;
    HandlerCrews& crews = by_handler[name];
    Crew& crew = crew_for(crews, profile, name, *grants);
    crew.prestart(room_for(crew, crews, count));
  }
}

void Crews::shrink(const std::string& pool, std::size_t count) {
  described_.shrink(pool, count);
  for (auto& [handler, crews] : pools_.at(pool).by_handler) {
    for (Crew& crew : crews) crew.shrink(room_for(crew, crews, count));
  }
}

void Crews::start(const model::Assignment& assignment) {
  if (assignment.spec->has_worker()) return described_.start(assignment);
  const std::string& handler = assignment.spec->handler();
  HandlerCrews& crews = pools_[assignment.pool->name].by_handler[handler];
  Crew& crew = crew_for(crews, assignment.pool, handler, assignment.grants);
  if (crews.size() == 1) return crew.start(assignment);
  const std::size_t size_before = crew.size();
  crew.start(assignment);
  // A new worker takes the place of an idle one, unless the pool's core has room for both.
  if (crew.size() > size_before) {
    shrink_others(crew, crews,
                  std::max<std::size_t>(assignment.pool->config.core(), workers_in(crews) - 1));
  }
}

void Crews::stop(model::AttemptId id, model::StopCause cause) {
  described_.stop(id, cause);
  for_each_crew([&](const std::string& /*pool*/, Crew& crew) { crew.stop(id, cause); });
}

bool Crews::peek(model::AttemptId id, std::optional<std::uint64_t> larger_than) {
  bool is_found = described_.peek(id, larger_than);
  for_each_crew([&](const std::string& /*pool*/, Crew& crew) {
    is_found = is_found || crew.peek(id, larger_than);
  });
  return is_found;
}

Crew& Crews::crew_for(HandlerCrews& crews, const model::ProfilePtr& pool,
                      const std::string& handler, const model::Grants& grants) {
  for (Crew& crew : crews) {
    if (std::ranges::is_permutation(crew.grants(), grants)) return crew;
  }
  const auto vacant = std::ranges::find_if(crews, &Crew::is_vacant);
  Crew& crew = vacant != crews.end() ? *vacant : crews.emplace_back(context_, handler, pool);
  crew.set_grants(grants);
  return crew;
}

void Crews::when_settled(std::shared_ptr<std::promise<void>> promise) {
  awaiting_settlement_.push_back(std::move(promise));
  review();
}

void Crews::review() {
  std::vector<WorkerTrouble> troubles;
  bool is_settled = true;
  for_each_crew([&](const std::string& pool, const Crew& crew) {
    const auto is_the_same = [&](const WorkerTrouble& known) {
      return known.text == crew.trouble();
    };
    if (!crew.trouble().empty() && std::ranges::none_of(troubles, is_the_same)) {
      troubles.push_back({pool, crew.trouble()});
    }
    is_settled &= !crew.is_starting_workers();
  });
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
