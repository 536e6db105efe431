#include "failover/candidate.h"

#include <fmt/format.h>

#include <sstream>

#include "common/posix.h"
#include "store/postgres/schema.h"

namespace poold::failover {
namespace {

using namespace std::chrono_literals;

std::chrono::milliseconds in_milliseconds(Duration duration) {
  return std::chrono::ceil<std::chrono::milliseconds>(duration);
}

// A connection that has gone silent is replaced while there is still time to renew the lease.
postgres::Database for_elections(const postgres::Database& database,
                                 const config::SharedStore& settings) {
  return database.with_time_limit(
      in_milliseconds(std::max<Duration>(settings.leader_timeout / 2, 1s)));
}

}  // namespace

Candidate::Candidate(const config::Settings& settings, std::uint64_t keeper_id)
    : database_(settings.store.url),
      settings_(settings.store),
      // The lease of the leader's own machine is renewed with the leader's.
      interval_(std::min<Duration>(
          {settings.store.leader_timeout / 10, settings.node_timeout / 10, 500ms})),
      file_(settings.state_dir / "epoch"),
      takeover_mark_(settings.state_dir / "taking-over"),
      keeper_id_(keeper_id),
      terms_(fmt::format("{}@{}", settings_.leader_timeout.count(), settings_.advertise)),
      roster_(for_elections(database_, settings_), settings.node.name,
              std::ssize(postgres::migrations()), in_milliseconds(2 * settings_.leader_timeout)) {
  // Under another keeper the folder may be a copy, whose original is leading.
  std::istringstream text(try_read_file(file_).value_or(""));
  Memory noted;
  std::uint64_t keeper = 0;
  int promotion = 0;
  text >> keeper >> noted.latest.epoch.timeline >> noted.latest.epoch.term >> promotion >>
      noted.is_own >> noted.terms;
  noted.latest.promotion = static_cast<postgres::Promotion>(promotion);
  if (!text || keeper != keeper_id_) return;
  memory_ = std::move(noted);
  postgres::HostOrder::Server primary;
  text >> primary.place >> primary.address;
  database_.hosts().put_first(std::move(primary), memory_.latest.epoch.timeline);
  if (std::filesystem::exists(takeover_mark_)) {
    yields_until_ = keeper::boot_time() + 2 * settings_.leader_timeout;
  }
}

void Candidate::begin_takeover() const { write_file(takeover_mark_, ""); }

void Candidate::end_takeover() const { std::filesystem::remove(takeover_mark_); }

// Not synced: it is read only by later servers of the same keeper.
void Candidate::remember(Memory memory) {
  memory.terms = terms_;
  const auto& [epoch, promotion] = memory.latest;
  const postgres::HostOrder::Server primary = database_.hosts().first();
  write_file(file_, fmt::format("{} {} {} {} {:d} {} {} {}\n", keeper_id_, epoch.timeline,
                                epoch.term, static_cast<int>(promotion), memory.is_own,
                                memory.terms, primary.place, primary.address));
  memory_ = std::move(memory);
}

void Candidate::require_current(std::uint32_t timeline) {
  if (timeline >= memory_.latest.epoch.timeline) return;
  roster_.leave();
  election_.reset();
  throw store::StoreError(database_.name() + postgres::kIsOldPrimary);
}

bool Candidate::join_election() {
  require_current(roster_.timeline());
  if (election_) return true;
  if (roster_.must_wait_to_migrate()) return false;
  postgres::prepare_schema(database_);  // With more patience than the election has.
  election_.emplace(for_elections(database_, settings_));
  return true;
}

Candidate::Round Candidate::contend() {
  const bool has_company = roster_.attend().others > 0;
  if (!join_election()) return {.awaits_migration = true};
  if (has_company && keeper::boot_time() < yields_until_) {
    give_up_claim();
  } else if (std::optional<Victory> victory = try_to_lead()) {
    return {.victory = victory};
  }
  return look();
}

Candidate::Round Candidate::withdraw() {
  const bool has_joined = election_ || join_election();
  roster_.leave();
  if (!has_joined) return {.awaits_migration = true};
  give_up_claim();
  return look();
}

std::optional<Candidate::Victory> Candidate::try_to_lead() {
  election_->connect();
  if (const keeper::BootTime now = keeper::boot_time();
      memory_.is_own && memory_.terms == terms_ && renew()) {
    return Victory{memory_.latest, now};
  }
  give_up_claim();
  const keeper::BootTime now = keeper::boot_time();
  const auto won =
      election_->acquire(settings_.advertise, in_milliseconds(settings_.leader_timeout));
  if (!won) return {};
  require_current(won->epoch.timeline);
  try {
    std::filesystem::remove(takeover_mark_);
    remember({.latest = *won, .is_own = true});
  } catch (const std::system_error&) {
    election_->release(won->epoch);
    throw;
  }
  return Victory{*won, now};
}

void Candidate::give_up_claim() {
  if (!memory_.is_own) return;
  election_->release(memory_.latest.epoch);
  remember({.latest = memory_.latest});
}

Candidate::Round Candidate::look() {
  const std::optional<postgres::Leader> leader = election_->leader();
  if (leader) require_current(leader->epoch.timeline);
  if (leader && leader->epoch.timeline > memory_.latest.epoch.timeline) {
    remember({.latest = {leader->epoch}});
  }
  return {.leader = leader};
}

bool Candidate::renew() { return election_->renew(memory_.latest.epoch); }

void Candidate::acknowledge_promotion() {
  election_->acknowledge_promotion(memory_.latest.epoch);
  remember({.latest = {memory_.latest.epoch}, .is_own = true});
}

}  // namespace poold::failover
