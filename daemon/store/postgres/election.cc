#include "store/postgres/election.h"

#include "store/postgres/schema.h"

namespace poold::store::postgres {

Election::Election(Database database) : database_(std::move(database)) {
  prepare_schema(database_);
}

Connection& Election::connection() {
  if (connection_ && connection_->is_open()) return *connection_;
  connection_.emplace(database_);
  // libpq goes back to an old primary that has been restarted, if that is listed first.
  if (connection_->timeline() < newest_timeline_) {
    connection_.reset();
    throw StoreError(database_.name() + kIsOldPrimary);
  }
  newest_timeline_ = connection_->timeline();
  return *connection_;
}

std::optional<Leadership> Election::acquire(const std::string& address,
                                            std::chrono::milliseconds duration) {
  Connection& database = connection();
  const std::int64_t timeline = database.timeline();
  // A promoted standby may have missed the last renewal, so a whole lease is waited out.
  database.query(
      "UPDATE lease SET seen_timeline = $1, expires = clock_timestamp() + duration "
      "WHERE seen_timeline <> $1",
      timeline);

  database.run_script("BEGIN");
  const Rows expired = database.query(
      "SELECT timeline, term, synchronous, promotion FROM lease "
      "WHERE expires <= clock_timestamp() FOR UPDATE");
  if (expired.empty()) {
    database.run_script("ROLLBACK");
    return std::nullopt;
  }
  const Row last = expired.front();
  const std::int64_t last_term = last.integer(1);
  const std::int64_t timelines_passed = last_term == 0 ? 0 : timeline - last.integer(0);
  Leadership won = {.epoch = {database.timeline(), static_cast<std::uint64_t>(last_term + 1)},
                    .promotion = static_cast<Promotion>(last.integer(3))};
  if (timelines_passed != 0) {
    // Nothing is known of a timeline in between.
    const bool was_synchronous = timelines_passed == 1 && last.integer(2) != 0;
    won.promotion = std::max(won.promotion,
                             was_synchronous ? Promotion::kSynchronous : Promotion::kAsynchronous);
  }

  std::vector<Statement> takeover;
  takeover.emplace_back("SELECT disconnect_writer($1)", last_term);
  takeover.emplace_back(
      "UPDATE fence SET timeline = $1, term = $2, backend = NULL, backend_start = NULL, "
      "next_id = greatest(next_id, (SELECT max(id) + 1 FROM tasks)) + $3",
      timeline, won.epoch.term, std::abs(timelines_passed) * kIdsPerTimeline);
  takeover.emplace_back(
      "UPDATE lease SET timeline = $1, term = $2, address = $3, promotion = $4, "
      "duration = $5 * interval '1 ms', expires = clock_timestamp() + $5 * interval '1 ms', "
      "synchronous = current_setting('synchronous_standby_names') <> ''",
      timeline, won.epoch.term, address, static_cast<int>(won.promotion), duration.count());
  takeover.emplace_back("COMMIT");
  database.run(takeover);
  return won;
}

bool Election::renew(Epoch epoch) {
  Connection& database = connection();
  if (database.timeline() != epoch.timeline) return false;
  const Rows renewed = database.query(
      "UPDATE lease SET expires = clock_timestamp() + duration, "
      "synchronous = current_setting('synchronous_standby_names') <> '' "
      "WHERE timeline = $1 AND term = $2 AND address IS NOT NULL RETURNING term",
      epoch.timeline, epoch.term);
  return !renewed.empty();
}

void Election::release(Epoch epoch) {
  connection().query(
      "UPDATE lease SET address = NULL, expires = '-infinity' WHERE timeline = $1 AND term = $2",
      epoch.timeline, epoch.term);
}

void Election::acknowledge_promotion(Epoch epoch) {
  connection().query("UPDATE lease SET promotion = 0 WHERE timeline = $1 AND term = $2",
                     epoch.timeline, epoch.term);
}

std::optional<Leader> Election::leader() {
  Connection& database = connection();
  const Rows lease = database.query(
      "SELECT term, address, (extract(epoch FROM expires - now()) * 1e6)::bigint FROM lease "
      "WHERE timeline = $1 AND expires > now()",
      database.timeline());
  if (lease.empty()) return std::nullopt;
  const Row row = lease.front();
  return Leader{{database.timeline(), static_cast<std::uint64_t>(row.integer(0))},
                std::string(row.bytes(1)),
                std::chrono::microseconds(row.integer(2))};
}

}  // namespace poold::store::postgres
