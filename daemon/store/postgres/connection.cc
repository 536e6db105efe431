#include "store/postgres/connection.h"

#include <fmt/format.h>
#include <libpq-fe.h>
#include <openssl/ssl.h>
#include <poll.h>

#include <array>
#include <sstream>

namespace poold::store::postgres {
namespace {

constexpr int kBinary = 1;
// Smaller statements are too quick to be worth a packet for their reply.
constexpr std::size_t kLargeStatementBytes = 32 << 10;

// A statement is planned once, perhaps while its table is empty, and must still be quick on
// millions of rows. So the planner is left nothing but indexes and nested loops.
constexpr const char* kSettings = R"sql(
SET search_path = poold;
SET default_transaction_isolation = 'read committed';
SET client_min_messages = warning;
SET plan_cache_mode = force_generic_plan;
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET enable_sort = off;
SET max_parallel_workers_per_gather = 0;
SET jit = off;
SELECT set_config('synchronous_commit', 'on', false)
WHERE current_setting('synchronous_commit') <> 'remote_apply';
)sql";

std::string_view field_of(const PGresult* result, int code) {
  const char* text = PQresultErrorField(result, code);
  return text != nullptr ? text : "";
}

// If its wait for a standby is cancelled, a commit succeeds with only this warning.
void note_warning(void* is_unreplicated, const PGresult* warning) {
  if (field_of(warning, PG_DIAG_SOURCE_FUNCTION) == "SyncRepWaitForLSN") {
    *static_cast<bool*>(is_unreplicated) = true;
  }
}

bool is_large(const Statement& statement) {
  std::size_t bytes = 0;
  for (const Parameter& parameter : statement.parameters) bytes += parameter.bytes.size();
  return bytes >= kLargeStatementBytes;
}

std::string on_one_line(std::string_view message) {
  std::istringstream words{std::string(message)};
  std::string line;
  for (std::string word; words >> word;) line += line.empty() ? word : " " + word;
  return line;
}

}  // namespace

Connection::Connection(const Database& database)
    : name_(database.name()), time_limit_(database.time_limit()), handle_(nullptr, &PQfinish) {
  connect(database);
  run_script(kSettings);
  set_time_limit(time_limit_);
  // A WAL file's name begins with the timeline. pg_control_checkpoint() lags behind a promotion.
  timeline_ = query("SELECT ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int8")
                  .front()
                  .integer(0);
  database.hosts().put_first(handle_.get(), timeline_);
}

void Connection::connect(const Database& database) {
  const std::string seconds =
      std::to_string(std::chrono::ceil<std::chrono::seconds>(time_limit_).count());
  const HostOrder::Lists lists = database.hosts().lists();
  // The URL overrides what comes before it, and not what follows.
  const std::array<const char*, 8> keys = {"connect_timeout",
                                           "fallback_application_name",
                                           "dbname",
                                           "target_session_attrs",
                                           "host",
                                           "hostaddr",
                                           "port",
                                           nullptr};
  const std::array<const char*, 8> values = {seconds.c_str(),        "poold",
                                             database.url().c_str(), "read-write",
                                             lists.host.c_str(),     lists.hostaddr.c_str(),
                                             lists.port.c_str(),     nullptr};
  handle_.reset(PQconnectdbParams(keys.data(), values.data(), /*expand_dbname=*/1));
  require(PQstatus(handle_.get()) == CONNECTION_OK && PQsetnonblocking(handle_.get(), 1) == 0);
  PQsetNoticeReceiver(handle_.get(), &note_warning, &is_unreplicated_);
}

// The server keeps the same limit, so that it drops the locks of a client that has given up.
void Connection::set_time_limit(std::chrono::milliseconds limit) {
  run_script(fmt::format(
      "SET statement_timeout = {0}; SET idle_in_transaction_session_timeout = {0}", limit.count()));
  time_limit_ = limit;
}

bool Connection::is_open() const {
  // Between calls, a server sends something only when it ends the connection.
  pollfd socket = {.fd = PQsocket(handle_.get()), .events = POLLIN};
  return handle_ && poll(&socket, 1, 0) == 0;
}

Rows Connection::run(std::span<const Statement> statements) {
  require(PQenterPipelineMode(handle_.get()));
  int replies = 0;
  for (const Statement& statement : statements) {
    replies += send(statement);
    if (is_large(statement)) flush();
  }
  require(PQpipelineSync(handle_.get()));
  Rows last;
  for (; replies > 0; --replies) {
    while (std::optional<Rows> rows = next_result(replies == 1)) last = std::move(*rows);
  }
  require(next_result(true).has_value());  // The end of the pipeline.
  require(PQexitPipelineMode(handle_.get()));
  return last;
}

void Connection::run_script(const std::string& sql) {
  require(PQsendQuery(handle_.get(), sql.c_str()));
  while (next_result(true)) {
  }
}

// Returns how many replies will come.
int Connection::send(const Statement& statement) {
  if (statement.parameters.empty()) {
    require(PQsendQueryParams(handle_.get(), statement.sql, 0, nullptr, nullptr, nullptr, nullptr,
                              kBinary));
    return 1;
  }
  const int count = static_cast<int>(statement.parameters.size());
  std::vector<Oid> types;
  std::vector<const char*> values;
  std::vector<int> sizes;
  for (const Parameter& parameter : statement.parameters) {
    types.push_back(parameter.type);
    values.push_back(parameter.bytes.data());
    sizes.push_back(static_cast<int>(parameter.bytes.size()));
  }
  const auto [entry, is_new] =
      prepared_.try_emplace(statement.sql, std::to_string(prepared_.size()));
  const char* name = entry->second.c_str();
  if (is_new) require(PQsendPrepare(handle_.get(), name, statement.sql, count, types.data()));
  const std::vector<int> formats(count, kBinary);
  require(PQsendQueryPrepared(handle_.get(), name, count, values.data(), sizes.data(),
                              formats.data(), kBinary));
  return is_new ? 2 : 1;
}

// Has the server reply as soon as it gets this far, which shows that a long call is making
// progress. It also empties libpq's buffer, which cannot hold more than 2 GB.
void Connection::flush() {
  require(PQsendFlushRequest(handle_.get()));
  while (const int unsent = PQflush(handle_.get())) {
    require(unsent > 0);
    await_socket(true);
  }
}

void Connection::await_result() {
  for (;;) {
    const int unsent = PQflush(handle_.get());
    require(unsent >= 0);
    if (PQisBusy(handle_.get()) == 0) return;
    await_socket(unsent > 0);
  }
}

void Connection::await_socket(bool has_unsent) {
  pollfd socket = {.fd = PQsocket(handle_.get()),
                   .events = static_cast<short>(has_unsent ? POLLIN | POLLOUT : POLLIN)};
  const auto deadline = std::chrono::steady_clock::now() + time_limit_;
  for (int ready = -1; ready < 0;) {  // A signal is no progress.
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    ready = poll(&socket, 1, std::max<int>(left.count(), 0));
    if (ready == 0) fail(fmt::format("no answer within {} ms", time_limit_.count()));
  }
  // libpq may read only part of a TLS record. The rest then waits in OpenSSL, unseen by poll().
  const auto* tls = static_cast<const SSL*>(PQsslStruct(handle_.get(), "OpenSSL"));
  do {
    require(PQconsumeInput(handle_.get()));
  } while (PQstatus(handle_.get()) == CONNECTION_OK && tls != nullptr && SSL_pending(tls) > 0);
}

// Absent at the end of each reply. An error is a Rejection only if a later statement was skipped.
std::optional<Rows> Connection::next_result(bool is_last) {
  await_result();
  PGresult* result = PQgetResult(handle_.get());
  Rows rows(result);
  if (is_unreplicated_) fail("a commit has not reached the synchronous standby");
  if (result == nullptr) return std::nullopt;
  if (PQresultStatus(result) != PGRES_FATAL_ERROR) return rows;
  // The details are left out: they may quote a task.
  const std::string_view message = field_of(result, PG_DIAG_MESSAGE_PRIMARY);
  if (is_last || field_of(result, PG_DIAG_SEVERITY_NONLOCALIZED) != "ERROR") {
    fail(message.empty() ? PQresultErrorMessage(result) : message);
  }
  handle_.reset();
  throw Rejection(fmt::format("{}: {}", name_, message),
                  std::string(field_of(result, PG_DIAG_SQLSTATE)));
}

void Connection::require(int libpq_result) {
  if (libpq_result == 0) fail(PQerrorMessage(handle_.get()));
}

void Connection::fail(std::string_view why) {
  const std::string message = fmt::format("{}: {}", name_, on_one_line(why));
  handle_.reset();
  throw StoreError(message);
}

}  // namespace poold::store::postgres
