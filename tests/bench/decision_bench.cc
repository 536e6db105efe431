// decision_bench TASKS NODES plain|mixed: the seconds that the engine takes to end one attempt and
// start the next, with that many tasks queued. It has no store, and its nodes do nothing.
//
// Mixed tasks have 100,000 keys with a limit of one, and ask for one of 100 shapes.

#include <fmt/format.h>

#include "engine/admission.h"
#include "engine/commits.h"
#include "engine/configure.h"
#include "engine/fleet.h"
#include "engine/remote_nodes.h"
#include "engine/shutdown.h"
#include "engine/step.h"

namespace poold {
namespace {

constexpr int kKeys = 100'000;
constexpr int kSlots = 64;

std::shared_ptr<config::Settings> settings_for(int nodes) {
  auto settings = std::make_shared<config::Settings>();
  settings->node.no_work = nodes > 0;
  settings->node.slots = nodes > 0 ? 16 : 0;
  const Amount cpus = (nodes > 0 ? 16 : kSlots) * kWhole;
  settings->node.resources = {{kCpus, {cpus}}, {kMemory, {cpus << 30}}};
  settings->limits.max_workers = 1 << 20;
  v1::PoolConfig& pool = settings->pools[config::kDefaultPool].config;
  if (nodes == 0) pool.set_core(kSlots);
  pool.set_unbounded_queue(true);
  pool.set_durable(false);
  pool.set_key_limit(1);
  return settings;
}

class Rig {
 public:
  explicit Rig(int nodes) : state_(settings_for(nodes), {}, /*seed=*/1) {
    configure_local_node(state_);
    apply_file_to_pools(state_);
    for (int number = 0; number < nodes; ++number) {
      model::Greeting greeting{model::offer_of(*state_.settings)};
      greeting.offer.set_name(fmt::format("node-{}", number));
      greeting.offer.add_pools(config::kDefaultPool);
      join(state_, std::move(greeting), std::make_shared<engine::Link>());
    }
    begin_serving(state_);
    settle();
  }

  void submit(bool is_mixed) {
    v1::TaskSpec spec;
    spec.set_pool(config::kDefaultPool);
    spec.mutable_command()->add_argv("true");
    if (is_mixed) {
      spec.set_key(fmt::format("customer-{}", random_() % kKeys));
      (*spec.mutable_resources())[kCpus] = 0.5 * static_cast<double>(1 + random_() % 10);
      (*spec.mutable_resources())[kMemory] = static_cast<double>((1 + random_() % 10) << 29);
    }
    const auto submission = std::make_shared<engine::Submission>();
    submission->mailbox =
        std::make_shared<engine::Mailbox>(engine::Mailbox::Interest::kEverything, [] {});
    submission->add(spec, {});
    engine::submit(state_, submission);
    settle();
    if (!state_.journal.due_time(state_.now)) return;
    engine::Commit commit = state_.journal.begin();
    on_commit_result(state_, commit, {});
    settle();
  }

  void end_any() {
    std::swap(running_[random_() % running_.size()], running_.back());
    const auto [id, node] = running_.back();
    running_.pop_back();
    // Attempts this long get no reservations, so each start is a decision.
    model::report::Ended ended{.task = id, .outcome = model::Outcome::success()};
    ended.outcome.run_time = std::chrono::seconds(1);
    if (node != nullptr) {
      model::RemoteReport report{1, std::move(ended)};
      on_report(state_, *node, report);
    } else {
      model::Report report(std::move(ended));
      on_reports(state_, {&report, 1});
    }
    settle();
  }

  std::uint64_t starts() const { return state_.starts; }

 private:
  void settle() {
    state_.now += std::chrono::microseconds(1);
    while (step(state_) == state_.now) {
    }
    engine::Effects& effects = state_.effects;
    for (const model::Order& order : effects.orders) take(order, nullptr);
    for (const engine::WaiterPtr& waiter : effects.to_wake) {
      if (waiter->wake) continue;  // A mailbox.
      auto& link = static_cast<engine::Link&>(*waiter);
      for (const auto& entry : link.orders) take(entry.order, node_on(state_, link));
      link.orders.clear();
    }
    effects.orders.clear();
    effects.to_wake.clear();
    effects.to_free.clear();
  }

  void take(const model::Order& order, engine::Node* node) {
    if (const auto* start = std::get_if<model::order::Start>(&order)) {
      running_.emplace_back(start->assignment.id.task, node);
    }
  }

  engine::State state_;
  std::mt19937_64 random_{1};
  std::vector<std::pair<model::TaskId, engine::Node*>> running_;
};

}  // namespace
}  // namespace poold

// NOLINTNEXTLINE(bugprone-exception-escape): bad arguments may end it.
int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const int queued = std::stoi(argv[1]);
  const int decisions = queued / 5;
  poold::Rig rig(std::stoi(argv[2]));
  for (int i = 0; i < queued + decisions; ++i) rig.submit(argv[3] == std::string_view("mixed"));
  const std::uint64_t starts_before = rig.starts();
  const auto start = poold::model::Clock::now();
  for (int i = 0; i < decisions; ++i) rig.end_any();
  const std::chrono::duration<double> took = poold::model::Clock::now() - start;
  fmt::print("{}\n", took.count() / static_cast<double>(rig.starts() - starts_before));
}
