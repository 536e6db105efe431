#pragma once

#include "config/settings.h"
#include "keeper/boot_timer.h"
#include "store/postgres/election.h"
#include "store/postgres/roster.h"

namespace poold::failover {

namespace postgres = store::postgres;

// A server's part in the elections. It changes role by being restarted, so a lease that it has won
// is noted in its state folder, for the next process of the same keeper to carry on with. So is
// the database host to try first.
//
// For one thread at a time. Calls block, and throw std::runtime_error.
class Candidate {
 public:
  struct Victory {
    postgres::Leadership leadership;
    keeper::BootTime asked_at;  // The lease runs for leader_timeout from then.
  };
  struct Round {
    std::optional<Victory> victory;
    std::optional<postgres::Leader> leader;  // Otherwise, if there is one.
    bool awaits_migration = false;
  };

  Candidate(const config::Settings& settings, std::uint64_t keeper_id);

  // Leads on if it can, or takes a lease that has run out. It may first migrate the store.
  Round contend();
  // Lets go of any lease, and no longer counts as a server that could take over.
  Round withdraw();

  // These are for the one that has won. If its process ends between the first two, the next one
  // lets the other servers try.
  void begin_takeover() const;
  void end_takeover() const;  // Thread-safe.
  // False if its epoch is over.
  bool renew();
  void acknowledge_promotion();

  postgres::Roster& roster() { return roster_; }
  const postgres::Database& database() const { return database_; }
  // Between renewals, and between a standby's looks at the lease.
  Duration interval() const { return interval_; }

 private:
  struct Memory {
    postgres::Leadership latest;  // The latest that this server has seen.
    bool is_own = false;
    std::string terms;  // What it was acquired with: the duration and the address.
  };

  bool join_election();
  std::optional<Victory> try_to_lead();
  void give_up_claim();
  Round look();
  void require_current(std::uint32_t timeline);
  void remember(Memory memory);

  const postgres::Database database_;
  const config::SharedStore settings_;
  const Duration interval_;
  const std::filesystem::path file_;
  const std::filesystem::path takeover_mark_;
  const std::uint64_t keeper_id_;
  const std::string terms_;
  postgres::Roster roster_;
  std::optional<postgres::Election> election_;
  Memory memory_;
  keeper::BootTime yields_until_{};
};

}  // namespace poold::failover
