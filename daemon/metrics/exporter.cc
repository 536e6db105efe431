#include "metrics/exporter.h"

#include <fmt/format.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <limits>
#include <map>

#include "api/values.h"
#include "net/tcp_listener.h"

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

// The statistics name a bounded number of owners, so these series are bounded too.
void add_shares(Scrape& scrape, const v1::Pool& pool) {
  const ClientMetric::Label name{"pool", pool.name()};
  if (pool.config().sizing() == v1::SIZING_AUTO) {
    scrape.gauge("poold_pool_target_workers", "The workers that auto sizing allows now.", {name},
                 pool.target_size());
  }
  for (const auto& [resource, amount] : pool.stats().resources()) {
    scrape.gauge("poold_pool_resource_used", "What the pool's running tasks hold.",
                 {name, {"resource", resource}}, amount);
  }
  for (const v1::OwnerShare& owner : pool.stats().owners()) {
    const Labels labels{name, {"owner", owner.owner()}};
    scrape.gauge("poold_owner_running_tasks", "An owner's running tasks.", labels,
                 owner.running_count());
    scrape.gauge("poold_owner_unfinished_tasks", "An owner's tasks that have not ended.", labels,
                 owner.unfinished_count());
    scrape.gauge("poold_owner_share", "An owner's largest fraction of the workers or a resource.",
                 labels, owner.share());
  }
}

void add_handler(Scrape& scrape, const std::string& handler,
                 const engine::HandlerFigures& figures) {
  const ClientMetric::Label name{"handler", handler};
  for (int state = v1::TASK_STATE_SUCCEEDED; state <= v1::TaskState_MAX; ++state) {
    scrape.counter("poold_handler_tasks_ended_total", "A handler's tasks by final state.",
                   {name, {"state", word_for(static_cast<v1::TaskState>(state))}},
                   figures.ended.at(state));
  }
  scrape.gauge("poold_handler_unfinished_tasks", "A handler's tasks that have not ended.", {name},
               figures.unfinished);
  scrape.histogram("poold_handler_run_seconds", "The length of each task's last attempt.", {name},
                   figures.run_time);
}

void add_node(Scrape& scrape, const v1::Node& node) {
  const ClientMetric::Label name{"node", node.name()};
  scrape.gauge("poold_node_state", "1 for the state that the node is in.",
               {name, {"state", word_for(node.state())}}, 1);
  scrape.gauge("poold_node_slots", "The most tasks that the node runs at once.", {name},
               node.slots() == 0 ? std::numeric_limits<double>::infinity() : node.slots());
  scrape.gauge("poold_node_running_tasks", "Tasks running on the node.", {name},
               node.running_count());
  for (const v1::Resource& resource : node.resources()) {
    const Labels labels{name, {"resource", resource.name()}};
    scrape.gauge("poold_node_resource_capacity", "What the node has.", labels, resource.total());
    scrape.gauge("poold_node_resource_used", "What its running tasks hold.", labels,
                 resource.used());
  }
}

void add_nodes(Scrape& scrape, service::Nodes& nodes) {
  std::map<v1::NodeState, int> counts;
  v1::ListNodesRequest request;
  do {
    const v1::ListNodesResponse page = nodes.list(model::Caller::local_admin(), request);
    for (const v1::Node& node : page.nodes()) {
      add_node(scrape, node);
      ++counts[node.state()];
    }
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  for (int number = v1::NODE_STATE_READY; number <= v1::NodeState_MAX; ++number) {
    const auto state = static_cast<v1::NodeState>(number);
    scrape.gauge("poold_nodes", "Nodes by state.", {{"state", word_for(state)}}, counts[state]);
  }
}

std::vector<MetricFamily> collect(service::Service& service) {
  Scrape scrape;
  service::TaskFigures tasks = service.tasks().figures();
  for (const service::PoolFigures& figures : service.pools().figures()) {
    add_pool(scrape, figures);
    add_shares(scrape, figures.pool);
    const std::string& name = figures.pool.name();
    scrape.gauge("poold_pool_oldest_queued_seconds", "How long the oldest queued task has waited.",
                 {{"pool", name}},
                 std::chrono::duration<double>(tasks.longest_waits[name]).count());
  }
  for (const auto& [name, figures] : tasks.handlers) add_handler(scrape, name, figures);
  add_nodes(scrape, service.nodes());
  for (const auto& [pool, count] : service.capacity().wanted_nodes()) {
    scrape.gauge("poold_pool_wanted_nodes", "Busy nodes, and as many more as the queue could use.",
                 {{"pool", pool}}, count);
  }
  const service::Status status = service.status();
  scrape.gauge("poold_unfinished_tasks", "Tasks that have not ended.", {}, status.unfinished());
  scrape.gauge("poold_store_failing", "1 while the store refuses writes.", {},
               !status.store_failure.empty());
  scrape.histogram("poold_store_commit_seconds", "The time to write and sync.", {},
                   service.commit_latency());
  return std::move(scrape.families);
}

net::HttpResponse page_for(const net::HttpRequest& request, service::Service* service) try {
  if (request.method != "GET" && request.method != "HEAD") {
    return {.status = 405,
            .body = "only GET and HEAD are served\n",
            .headers = {{"Allow", "GET, HEAD"}}};
  }
  if (request.path != "/metrics") return {.status = 404, .body = "the metrics are at /metrics\n"};
  Scrape scrape;
  if (service != nullptr) scrape.families = collect(*service);
  scrape.gauge("poold_leading", "0 while this server stands by.", {}, service != nullptr);
  return {.content_type = "text/plain; version=0.0.4; charset=utf-8",
          .body = prometheus::TextSerializer().Serialize(scrape.families)};
} catch (const std::exception& error) {
  return {.status = 500, .body = error.what()};
}

}  // namespace

Exporter::Exporter(service::Service& service, const std::string& listen)
    : Exporter(&service, listen) {}

Exporter::Exporter(const std::string& listen) : Exporter(nullptr, listen) {}

Exporter::Exporter(service::Service* service, const std::string& listen) try {
  net::TcpListener listener = net::listen_on_tcp(listen);
  address_ = listener.address;
  const auto answer = [service](const net::HttpExchangePtr& exchange) {
    exchange->respond(page_for(exchange->request(), service));
  };
  server_.emplace(std::move(listener.socket),
                  net::HttpServer::Options{
                      .thread_name = "metrics", .most_connections = 512, .handler = answer});
} catch (const std::runtime_error& error) {
  throw std::runtime_error(
      fmt::format("metrics.listen: cannot listen on {}: {}", listen, error.what()));
}

}  // namespace poold::metrics
