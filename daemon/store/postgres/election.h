#pragma once

#include "store/postgres/connection.h"
#include "store/postgres/epoch.h"

namespace poold::store::postgres {

// Whether the database is a promoted standby, and how its primary replicated. The values are
// stored.
enum class Promotion {
  kNone = 0,
  kSynchronous = 1,
  kAsynchronous = 2,  // Commits may have been forgotten.
};

struct Leadership {
  Epoch epoch;
  Promotion promotion = Promotion::kNone;  // Every new leader is told, until one acknowledges it.
};

struct Leader {
  Epoch epoch;
  std::string address;
  std::chrono::microseconds time_left;
};

// One server's part in choosing a leader, by a lease on the database's clock. The holder may count
// on the lease for its duration from just before the call that acquired or renewed it.
//
// For one thread. Every call blocks, reconnects if need be, and may throw StoreError.
class Election {
 public:
  // Ids leap by this much for each timeline, over any that the old primary may have given out.
  static constexpr std::int64_t kIdsPerTimeline = 1'000'000'000'000;

  // Makes or migrates the schema first.
  explicit Election(Database database);

  // So that the next call need not, which would use up part of the lease.
  void connect() { connection(); }

  // Absent while a lease runs, even the caller's own. Otherwise the last leader is fenced.
  std::optional<Leadership> acquire(const std::string& address, std::chrono::milliseconds duration);

  // False if the epoch is over. A lease that has run out is renewed if nobody has taken it.
  bool renew(Epoch epoch);

  // Lets another server acquire the lease at once.
  void release(Epoch epoch);

  // Call it once whatever Leadership::promotion calls for is committed.
  void acknowledge_promotion(Epoch epoch);

  std::optional<Leader> leader();

 private:
  Connection& connection();

  const Database database_;
  std::optional<Connection> connection_;
  std::uint32_t newest_timeline_ = 0;
};

}  // namespace poold::store::postgres
