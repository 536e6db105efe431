#include "metrics/exporter.h"

#include <fmt/format.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <limits>

namespace poold::metrics {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricFamily;
using prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

constexpr double kBucketSeconds[] = {0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1,  0.25, 1,
                                     2.5,    10,      25,    100,    250,  1000,  2500, 10000};

// The metrics of one scrape.
class Scrape {
 public:
  void gauge(const char* name, const char* help, const Labels& labels, auto value) {
    add(name, help, MetricType::Gauge, labels).gauge.value = static_cast<double>(value);
  }

  void counter(const char* name, const char* help, const Labels& labels, std::uint64_t value) {
    add(name, help, MetricType::Counter, labels).counter.value = static_cast<double>(value);
  }

  void histogram(const char* name, const char* help, const Labels& labels,
                 const model::Histogram& source) {
    auto& histogram = add(name, help, MetricType::Histogram, labels).histogram;
    histogram.sample_count = source.count();
    histogram.sample_sum = source.seconds();
    for (const double bound : kBucketSeconds) {
      histogram.bucket.push_back(
          {source.count_up_to(std::chrono::round<Duration>(std::chrono::duration<double>(bound))),
           bound});
    }
    histogram.bucket.push_back({source.count(), std::numeric_limits<double>::infinity()});
  }

  std::vector<MetricFamily> families;

 private:
  ClientMetric& add(const char* name, const char* help, MetricType type, const Labels& labels) {
    auto family = std::find_if(families.begin(), families.end(),
                               [&](const auto& known) { return known.name == name; });
    if (family == families.end()) family = families.insert(family, {name, help, type, {}});
    ClientMetric& metric = family->metric.emplace_back();
    metric.label = labels;
    return metric;
  }
};

// `counts` is a v1::PoolStats or a v1::StoredCounts.
auto by_final_state(const auto& counts) {
  return std::array<std::pair<const char*, std::uint64_t>, 6>{
      {{"succeeded", counts.succeeded_count()},
       {"failed", counts.failed_count()},
       {"timed_out", counts.timed_out_count()},
       {"cancelled", counts.cancelled_count()},
       {"discarded", counts.discarded_count()},
       {"interrupted", counts.interrupted_count()}}};
}

void add_pool(Scrape& scrape, const service::PoolFigures& figures) {
  const v1::Pool& pool = figures.pool;
  const Labels name{{"pool", pool.name()}};
  const v1::PoolStats& stats = pool.stats();
  const v1::PoolConfig& config = pool.config();
  scrape.gauge("poold_pool_workers", "Workers that exist.", name, stats.pool_size());
  scrape.gauge("poold_pool_active_workers", "Workers that hold a task.", name,
               stats.active_count());
  scrape.gauge("poold_pool_core_workers", "The core setting.", name, config.core());
  scrape.gauge("poold_pool_max_workers", "The max setting.", name, config.max());
  scrape.gauge("poold_pool_queued_tasks", "Tasks in the queue.", name, stats.queued_count());
  scrape.gauge("poold_pool_queue_capacity", "The queue setting.", name,
               config.unbounded_queue() ? std::numeric_limits<double>::infinity() : config.queue());
  scrape.gauge("poold_pool_waiting_tasks", "Tasks held by a delay, dependency or back-off.", name,
               stats.waiting_count());
  scrape.gauge("poold_pool_paused", "1 while the pool is paused.", name, pool.paused());
  scrape.gauge("poold_pool_running", "1 until the pool is shut down.", name,
               pool.state() == v1::POOL_STATE_RUNNING);
  scrape.counter("poold_pool_rejected_total", "Submissions refused.", name, stats.rejected_count());
  scrape.counter("poold_pool_caller_runs_total", "Tasks run outside the pool.", name,
                 stats.caller_runs_count());
  for (const auto& [state, count] : by_final_state(stats)) {
    scrape.counter("poold_tasks_ended_total", "Tasks by final state.", {name[0], {"state", state}},
                   count);
  }
  for (const auto& [state, count] : by_final_state(stats.stored())) {
    scrape.gauge("poold_stored_tasks", "Ended tasks in the stored history.",
                 {name[0], {"state", state}}, count);
  }
  scrape.histogram("poold_task_queue_wait_seconds", "From due to started.", name,
                   figures.queue_wait);
  scrape.histogram("poold_task_run_seconds", "The length of attempts.", name, figures.run_time);
}

std::vector<MetricFamily> collect(service::Service& service) {
  Scrape scrape;
  for (const service::PoolFigures& pool : service.pools().figures()) add_pool(scrape, pool);
  const service::Status status = service.status();
  scrape.gauge("poold_unfinished_tasks", "Tasks that have not ended.", {}, status.unfinished());
  scrape.gauge("poold_store_failing", "1 while the store refuses writes.", {},
               !status.store_failure.empty());
  scrape.histogram("poold_store_commit_seconds", "The time to write and sync.", {},
                   service.commit_latency());
  return std::move(scrape.families);
}

net::HttpServer::Response page_at(std::string_view path, service::Service& service) {
  if (path != "/metrics") return {.status = 404, .body = "the metrics are at /metrics\n"};
  return {.content_type = "text/plain; version=0.0.4; charset=utf-8",
          .body = prometheus::TextSerializer().Serialize(collect(service))};
}

}  // namespace

Exporter::Exporter(service::Service& service, const std::string& listen) try
    : server_(listen, [&service](std::string_view path) { return page_at(path, service); }) {
} catch (const std::runtime_error& error) {
  throw std::runtime_error(
      fmt::format("metrics.listen: cannot listen on {}: {}", listen, error.what()));
}

}  // namespace poold::metrics
