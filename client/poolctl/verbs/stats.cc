#include "api/values.h"
#include "poolctl/arguments.h"
#include "poolctl/format.h"
#include "poolctl/overview.h"
#include "poolctl/print.h"
#include "poolctl/verbs.h"

namespace poold::ctl {
namespace {

std::string describe(const v1::Percentiles& times) {
  return fmt::format("{} / {} / {}", describe_duration(times.p50()), describe_duration(times.p90()),
                     describe_duration(times.p99()));
}

void print_outcomes(const google::protobuf::RepeatedPtrField<v1::Pool>& pools) {
  using std::to_string;
  Table outcomes;
  Table times;
  outcomes.add({"POOL", "SUCCEEDED", "FAILED", "TIMED_OUT", "CANCELLED", "DISCARDED", "INTERRUPTED",
                "CALLER_RUNS"});
  times.add({"POOL", "LARGEST", "QUEUE WAIT p50/p90/p99", "RUN TIME p50/p90/p99"});
  for (const v1::Pool& pool : pools) {
    const v1::PoolStats& stats = pool.stats();
    outcomes.add({pool.name(), to_string(stats.succeeded_count()), to_string(stats.failed_count()),
                  to_string(stats.timed_out_count()), to_string(stats.cancelled_count()),
                  to_string(stats.discarded_count()), to_string(stats.interrupted_count()),
                  to_string(stats.caller_runs_count())});
    times.add({pool.name(), to_string(stats.largest_pool_size()), describe(stats.queue_wait()),
               describe(stats.run_time())});
  }
  for (Table* table : {&outcomes, &times}) {
    fmt::print("\n");
    table->flush();
  }
}

// Empty if there are none.
std::string describe(const v1::StoredCounts& stored) {
  std::string text;
  for (const auto& [count, state] : {std::pair(stored.succeeded_count(), "succeeded"),
                                     std::pair(stored.failed_count(), "failed"),
                                     std::pair(stored.timed_out_count(), "timed out"),
                                     std::pair(stored.cancelled_count(), "cancelled"),
                                     std::pair(stored.discarded_count(), "discarded"),
                                     std::pair(stored.interrupted_count(), "interrupted")}) {
    if (count > 0) text += fmt::format("{}{} {}", text.empty() ? "" : ", ", count, state);
  }
  return text;
}

void print_stored(const google::protobuf::RepeatedPtrField<v1::Pool>& pools) {
  Table table;
  table.add({"POOL", "STORED HISTORY, ACROSS RESTARTS"});
  bool has_rows = false;
  for (const v1::Pool& pool : pools) {
    const std::string counts = describe(pool.stats().stored());
    if (counts.empty()) continue;
    table.add({pool.name(), counts});
    has_rows = true;
  }
  if (!has_rows) return;
  fmt::print("\n");
  table.flush();
}

}  // namespace

void add_stats(Syntax& program) {
  Syntax verb = program.verb("stats", "Show the pools' figures",
                             "  poolctl stats\n  poolctl --json stats --pool default");
  auto& request = verb.hold<v1::GetStatsRequest>();
  verb.option("--pool", "NAME", "Only this pool",
              [&](const std::string& name) { request.set_pool(utf8(name, "the name")); });
  verb.action([&](Session& session) {
    const v1::GetStatsResponse response = session.daemon().call(request);
    if (session.json) {
      print_json(response);
    } else {
      print_pools(response.pools());
      print_outcomes(response.pools());
      print_stored(response.pools());
      for (Table& table : overview(response, fleet_of(session.daemon(), request.pool()))) {
        fmt::print("\n");
        table.flush();
      }
    }
    return kSuccess;
  });
}

}  // namespace poold::ctl
