#include "store/postgres/session.h"

#include <fmt/format.h>

#include <utility>

namespace poold::store::postgres {
namespace {

constexpr std::string_view kFencedState = "PD001";  // Raised by pass_fence().

}  // namespace

Session::Session(Database database, Epoch epoch) : database_(std::move(database)), epoch_(epoch) {}

Connection& Session::connection() {
  if (!fenced_because_.empty()) throw Fenced(fenced_because_);
  if (!connection_ || !connection_->is_open()) {
    connection_.reset();
    auto fresh = std::make_unique<Connection>(database_);
    attach(*fresh);
    connection_ = std::move(fresh);
  }
  return *connection_;
}

// Makes this the only connection that can pass the fence. The update waits for the row's lock, so
// a transaction in doubt has either ended by then or never will pass. And it is a commit itself,
// so what it sees is as safe, on disk and on a synchronous standby, as any commit.
void Session::attach(Connection& connection) {
  if (connection.timeline() < epoch_.timeline) {
    throw StoreError(database_.name() + kIsOldPrimary);
  }
  if (connection.timeline() > epoch_.timeline) give_up(" is now a promoted standby");
  std::vector<Statement> claim;
  claim.emplace_back("SELECT disconnect_writer($1)", epoch_.term);
  claim.emplace_back(
      "UPDATE fence SET (backend, backend_start) = "
      "(SELECT pid, backend_start FROM pg_stat_activity WHERE pid = pg_backend_pid()) "
      "WHERE timeline = $1 AND term = $2 RETURNING sequence",
      epoch_.timeline, epoch_.term);
  const Rows fence = connection.run(claim);
  if (fence.empty()) give_up(kIsTakenOver);
  const std::int64_t stored = fence.front().integer(0);
  if (!sequence_) sequence_ = stored;
  if (is_in_doubt()) conclude(stored == next_sequence());
  if (stored != *sequence_) {
    give_up(fmt::format(" is at commit {}, but this server left it at {}", stored, *sequence_));
  }
}

void Session::write(std::vector<Statement> statements, std::function<void(bool)> on_outcome) {
  statements.insert(statements.begin(),
                    {Statement("BEGIN"), Statement("SELECT pass_fence($1, $2, $3)", epoch_.timeline,
                                                   epoch_.term, next_sequence() - 1)});
  statements.emplace_back("COMMIT");
  on_outcome_ = std::move(on_outcome);
  try {
    connection_->run(statements);
  } catch (const Rejection& rejection) {
    conclude(false);
    if (rejection.sqlstate == kFencedState) give_up(kIsTakenOver);
    throw;
  }
  conclude(true);
}

void Session::conclude(bool is_stored) {
  if (is_stored) sequence_ = next_sequence();
  std::exchange(on_outcome_, nullptr)(is_stored);
}

void Session::give_up(const std::string& why) {
  fenced_because_ = database_.name() + why;
  throw Fenced(fenced_because_);
}

}  // namespace poold::store::postgres
