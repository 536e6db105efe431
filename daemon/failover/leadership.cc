#include "failover/leadership.h"

#include <pthread.h>
#include <spdlog/spdlog.h>

#include <future>

#include "common/text.h"
#include "failover/shared_settings.h"
#include "store/postgres/postgres_store.h"

namespace poold::failover {
namespace {

constexpr const char* kPoolsWerePaused =
    "the database is a promoted standby that may lack the latest commits, so every pool was "
    "paused; check the tasks, and then use 'poolctl pool resume'";

void await_stored(service::Service& service) {
  const auto tried = std::make_shared<std::promise<void>>();
  const auto commit = service.await_commit([tried] { tried->set_value(); });
  if (!commit) return;
  tried->get_future().wait();
  if (!commit->failure.empty()) throw store::StoreError(commit->failure);
}

bool has_paused_pool(service::Service& service) {
  return std::ranges::any_of(service.pools().describe(model::Caller::local_admin(), ""),
                             &v1::Pool::paused);
}

}  // namespace

Leadership::Leadership(Candidate& candidate, const Candidate::Victory& victory,
                       config::Settings file, node::LocalNode& node, StepDown step_down)
    : candidate_(candidate),
      node_(node),
      step_down_(std::move(step_down)),
      promotion_(victory.leadership.promotion),
      settings_(std::move(file)),
      leader_timeout_(settings_.store.leader_timeout),
      node_timeout_(settings_.node_timeout) {
  const postgres::Epoch epoch = victory.leadership.epoch;
  spdlog::info("leading in {}, as term {} of timeline {}", candidate.database().name(), epoch.term,
               epoch.timeline);
  facts_.timeline = epoch.timeline;
  facts_.number = epoch.term;
  facts_.may_have_lost_commits = promotion_ == postgres::Promotion::kAsynchronous;

  candidate.begin_takeover();
  node.prepare(settings_);  // A lease needs kill_grace.
  extend(victory.asked_at);
  renewer_ = std::jthread([this](const std::stop_token& stop) { keep_renewing(stop); });
  std::thread([this] { watch(); }).detach();

  store_ = postgres::open_store(candidate.database(), epoch);
  read_fleet_records();
}

void Leadership::read_fleet_records() {
  const config::Settings file = settings_;
  FleetRecords records = store_->records(store::RecordKind::kFleet);
  const stored::Identity identity = completed_identity(records);
  records[kSettingsRecord] = inherit_settings(records, settings_).SerializeAsString();

  store::Changes changes;
  changes.records[{store::RecordKind::kFleet, kIdentityRecord}] = identity.SerializeAsString();
  changes.records[{store::RecordKind::kFleet, kSettingsRecord}] = records[kSettingsRecord];
  const store::CommitResult result = store_->commit(changes);
  if (result.outcome != store::CommitResult::Outcome::kCommitted) {
    throw store::StoreError(result.reason);
  }

  install_identity(settings_, identity);
  facts_.store_id = identity.store_id();
  facts_.servers_secret = identity.servers_secret();
  const MutexLock lock(mutex_);
  warnings_ = warnings_about(file, records);
  for (const std::string& warning : warnings_) spdlog::warn("{}", warning);
}

// To the next leader this machine is a node, so its work that can be retried has a node's lease.
void Leadership::extend(keeper::BootTime asked_at) {
  lease_end_ = asked_at + leader_timeout_;
  node_.renew_lease(asked_at + node_timeout_);
}

void Leadership::keep_renewing(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "lease");
  while (!stop.stop_requested()) {
    std::string trouble;
    try {
      renew();
    } catch (const std::runtime_error& error) {
      trouble = error.what();
    }
    if (const MutexLock lock(mutex_); std::exchange(trouble_, trouble) == trouble) trouble.clear();
    if (!trouble.empty()) spdlog::warn("cannot renew the leader's lease: {}", trouble);
    const MutexLock lock(mutex_);
    stopped_.wait_for(mutex_, stop, candidate_.interval(), [] { return false; });
  }
}

void Leadership::renew() {
  if (service::Service* service = service_) service->status();  // It needs the engine's lock.
  const keeper::BootTime now = keeper::boot_time();
  if (!candidate_.renew()) end("another has taken over, or the database has been replaced");
  extend(now);
  has_standby_ = candidate_.roster().attend().others > 0;
  if (!owes_acknowledgement_) return;
  candidate_.acknowledge_promotion();
  owes_acknowledgement_ = false;
}

void Leadership::watch() const {
  pthread_setname_np(pthread_self(), "lease-watch");
  for (;; confirm()) {
    const keeper::BootTime end = lease_end_;
    const timespec until{end / std::chrono::seconds(1), (end % std::chrono::seconds(1)).count()};
    clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &until, nullptr);
  }
}

void Leadership::confirm() const {
  if (keeper::boot_time() >= lease_end_.load()) end("its lease has run out");
}

void Leadership::end(const std::string& why) const {
  static std::once_flag once;  // Further threads wait here for the exit.
  std::call_once(once, step_down_, "this server no longer leads: " + why);
  std::abort();
}

void Leadership::finish_takeover(service::Service& service) {
  if (promotion_ != postgres::Promotion::kNone) {
    await_stored(service);
    owes_acknowledgement_ = true;
    facts_.may_have_lost_commits ? spdlog::warn("{}", kPoolsWerePaused)
                                 : spdlog::info("the database is a promoted standby");
  }
  candidate_.end_takeover();
  service_ = &service;
}

void Leadership::share_settings(service::Service& service) {
  service.store_fleet_record(kSettingsRecord,
                             shared_part_of(*service.settings()).SerializeAsString());
  const MutexLock lock(mutex_);
  warnings_.clear();
}

void Leadership::add_health(v1::GetHealthResponse& health) const {
  health.set_store(as_message(candidate_.database().name()));
  health.set_leader(as_message(settings_.store.advertise));
  if (facts_.may_have_lost_commits && has_paused_pool(*service_)) {
    health.add_warnings(kPoolsWerePaused);
  }
  const MutexLock lock(mutex_);
  for (const std::string& warning : warnings_) health.add_warnings(as_message(warning));
  if (!trouble_.empty()) health.add_warnings(as_message("the lease is not renewed: " + trouble_));
}

void Leadership::resign() {
  renewer_.request_stop();
  renewer_.join();
  try {
    candidate_.withdraw();
  } catch (const std::runtime_error& error) {
    spdlog::warn("the next leader must wait for the lease to run out: {}", error.what());
  }
}

}  // namespace poold::failover
