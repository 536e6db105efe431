#include "launcher/launchers.h"

#include <pthread.h>
#include <spdlog/spdlog.h>

namespace poold::launcher {
namespace {

using namespace std::chrono_literals;
using model::Clock;

constexpr Duration kTimeBetweenRounds = 200ms;
// Each listing costs the whole cluster's controller a little, so they thin out while all is quiet.
constexpr Duration kLeastTimeBetweenListings = 1s;
constexpr Duration kMostTimeBetweenListings = 30s;

}  // namespace

Launchers::Launchers(Host host) : host_(std::move(host)) {
  for (const auto& [name, bytes] : host_.service.capacity().stored_allocations()) {
    stored::Allocation record;
    if (!record.ParseFromString(bytes) || record.launcher().empty()) {
      throw store::unreadable("the allocation " + name);
    }
    launchers_.try_emplace(record.launcher(), host_, record.launcher())
        .first->second.restore(name, record, Clock::now());
  }
}

void Launchers::apply_settings() {
  const bool has_any = !host_.service.settings()->launchers.empty();
  const MutexLock lock(mutex_);
  has_new_settings_ = true;
  if (thread_.joinable() || (!has_any && launchers_.empty())) return;
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

std::vector<std::string> Launchers::warnings() const {
  const MutexLock lock(mutex_);
  return warnings_;
}

void Launchers::run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "launchers");
  while (!stop.stop_requested()) {
    // The next server takes the allocations up as they are.
    const service::Status status = host_.service.status();
    if (!status.is_stopping && !status.is_restarting) run_round();
    const MutexLock lock(mutex_);
    stopped_.wait_for(mutex_, stop, kTimeBetweenRounds, [] { return false; });
  }
}

// One that has left the file has a max of zero, and so lets its nodes go.
void Launchers::configure() {
  const auto settings = host_.service.settings();
  for (auto& [name, launcher] : launchers_) launcher.configure({.pools = {}});
  std::erase_if(launchers_, [](const auto& entry) { return !entry.second.has_allocations(); });
  for (const auto& [name, its_settings] : settings->launchers) {
    launchers_.try_emplace(name, host_, name).first->second.configure(its_settings);
  }
}

void Launchers::list_jobs_if_due() {
  const Time now = Clock::now();
  std::optional<Duration> pause;
  for (const auto& [name, launcher] : launchers_) {
    if (!launcher.has_allocations()) continue;
    const Duration quiet = launcher.awaits_listing() && listing_failure_.empty()
                               ? Duration::zero()
                               : now - launcher.changed_at();
    pause =
        std::clamp(quiet / 2, kLeastTimeBetweenListings, pause.value_or(kMostTimeBetweenListings));
  }
  if (!pause) listing_failure_.clear();
  if (!pause || now - listed_at_ < *pause) return;
  const model::WallTime asked_at = wall_clock_now();
  try {
    const std::vector<slurm::Job> jobs = slurm::list();
    listing_failure_.clear();
    for (auto& [name, launcher] : launchers_) launcher.take_listing(jobs, asked_at, Clock::now());
  } catch (const std::runtime_error& error) {
    if (std::exchange(listing_failure_, error.what()) != error.what()) {
      spdlog::warn("the launchers cannot list their jobs: {}", listing_failure_);
    }
  }
  listed_at_ = Clock::now();
}

void Launchers::run_round() {
  bool has_new_settings = false;
  {
    const MutexLock lock(mutex_);
    has_new_settings = std::exchange(has_new_settings_, false);
  }
  if (has_new_settings) configure();
  list_jobs_if_due();

  const Time now = Clock::now();
  std::vector<service::Prospect> prospects;
  for (auto& [name, launcher] : launchers_) {
    launcher.watch_nodes(now);
    prospects.push_back(launcher.prospect(now));
  }
  const std::vector<service::Demand> demands = host_.service.capacity().demand_for(prospects);

  std::vector<std::string> warnings;
  auto demand = demands.begin();
  for (auto& [name, launcher] : launchers_) {
    launcher.act(*demand++, now);
    std::ranges::move(launcher.warnings(now), std::back_inserter(warnings));
  }
  if (!listing_failure_.empty()) {
    warnings.push_back("the launchers cannot list their jobs: " + listing_failure_);
  }
  const MutexLock lock(mutex_);
  warnings_ = std::move(warnings);
}

}  // namespace poold::launcher
