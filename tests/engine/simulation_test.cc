// Drives the real engine through seeded histories of submissions, cancels, edits, resizes, rolls,
// hooks, refused commits, crashes and lost nodes, with the store and the nodes answering late and
// in any order.

#include <gtest/gtest.h>
#include <spdlog/spdlog.h>

#include "common/posix.h"
#include "engine/admission.h"
#include "engine/attempts.h"
#include "engine/commits.h"
#include "engine/end_times.h"
#include "engine/explain.h"
#include "engine/fleet.h"
#include "engine/follower.h"
#include "engine/hooks.h"
#include "engine/invariants.h"
#include "engine/pools.h"
#include "engine/rolls.h"
#include "engine/shutdown.h"
#include "engine/sweeps.h"
#include "engine/witness.h"
#include "model/refusal.h"

namespace poold::testing {
namespace {

using namespace std::chrono_literals;
using CommitOutcome = store::CommitResult::Outcome;

constexpr std::array kPools{"ahead", "disk", "memory"};

// Each adds to the one before.
enum class Scene { kPlain, kSharedMachine, kFleet };

config::Settings simulated_settings(Scene scene) {
  config::Settings settings;
  settings.node.name = "server";
  settings.node.resources = {{kCpus, {4 * kWhole}}, {kGpus, {2 * kWhole, {"0", "1"}}}};
  settings.node_timeout = 300ms;
  settings.kill_grace = 2ms;
  for (const std::string name : kPools) {
    v1::PoolConfig& pool = settings.pools[name].config;
    pool.set_core(2);
    pool.set_queue(12);
    pool.set_durable(name != "memory");
    pool.set_start_ahead(name == "ahead" ? 3 : 0);
    if (scene == Scene::kPlain) continue;
    pool.set_key_limit(name == "disk" ? 2 : 1);
    pool.mutable_key_rate()->set_count(name == "ahead" ? 0 : 3);
    set_time(pool.mutable_key_rate()->mutable_period(), 40ms);
    pool.set_key_queue(5);
    pool.set_owner_quota(10);
  }
  settings.handlers["warm"].worker = {"worker"};
  if (scene != Scene::kPlain) {
    settings.hooks["page"] = {
        .run = {"page"}, .on = {v1::TASK_STATE_FAILED, v1::TASK_STATE_CANCELLED}, .retries = 1000};
  }
  settings.retention.max_memory_tasks = 5;
  return settings;
}

class Simulation {
 public:
  // A slow pace makes the same few tasks take several slices.
  explicit Simulation(unsigned seed)
      : random_(seed),
        scene_(static_cast<Scene>(seed % 3)),
        is_followed_(seed % 5 == 0),
        world_(simulated_settings(scene_),
               seed % 2 == 0 ? engine::Pace{} : engine::Pace{4, {2, 3, 2}}, on_begin_) {
    for (unsigned number = 1; scene_ == Scene::kFleet && number <= 2; ++number) {
      v1::Node offer = model::offer_of(*world_.settings);
      offer.set_name(fmt::format("node-{}", number));
      offer.set_slots(number + 1);
      offer.mutable_pools()->Add(kPools.begin(), kPools.end());
      (*offer.mutable_labels())["kind"] = "remote";
      world_.remotes.emplace_back(offer, number << 20, on_begin_).join(state());
    }
    world_.step();
  }

  void run(int steps) {
    std::discrete_distribution<std::size_t> choose(kMoves.size(), 0, kMoves.size(), [](double at) {
      return kMoves[static_cast<std::size_t>(at)].weight;
    });
    for (; steps > 0; --steps) {
      (this->*kMoves[choose(random_)].make)();
      world_.step();
      read_news();
      invariants_.check(world_);
      check_hook_runs();
      if (is_followed_) follower_.check(state());
    }
    let_all_finish();
  }

  std::size_t runs() const { return witness_.runs(); }

 private:
  struct Move {
    double weight;
    void (Simulation::*make)();
  };
  struct Client {
    engine::SubmissionPtr submission;
    std::vector<std::string> names;
    std::size_t awaited = 0;  // Receipts and results.
  };
  // A cancel or an edit.
  struct Change {
    engine::SweepPtr sweep;
    std::shared_ptr<engine::CommitWaiter> commit;
    bool is_alone = true;  // No other edit has been under way at the same time.
  };
  static const std::array<Move, 20> kMoves;

  unsigned below(std::size_t bound) { return random_() % bound; }
  bool one_in(unsigned count) { return below(count) == 0; }
  engine::State& state() { return *world_.state; }
  engine::Pool& any_pool() { return state().pools.at(kPools[below(kPools.size())]); }

  v1::TaskSpec new_spec(const std::string& name) {
    v1::TaskSpec spec;
    spec.set_pool(any_pool().name);
    if (one_in(2)) {
      spec.mutable_command()->add_argv("true");
      spec.mutable_command()->set_input(name);
    } else {
      spec.mutable_call()->set_handler(one_in(2) ? "echo" : "warm");
      spec.mutable_call()->set_payload(name);
    }
    if (one_in(6)) spec.set_priority(static_cast<int>(below(3)));
    if (one_in(10)) set_time(spec.mutable_delay(), 20ms);
    if (one_in(scene_ == Scene::kPlain ? 10 : 2))
      set_time(spec.mutable_timeout(), 10ms * (1 + below(3)));
    if (scene_ != Scene::kPlain) add_constraints(spec);
    const std::vector<model::TaskId>& ids = witness_.ids();
    while (!ids.empty() && one_in(5)) {
      (one_in(3) ? spec.mutable_after_end() : spec.mutable_after())
          ->Add(ids[ids.size() - 1 - below(std::min<std::size_t>(ids.size(), 10))]);
    }
    spec.set_hold(one_in(30));
    spec.set_retries(below(2));
    set_time(spec.mutable_retry_backoff(), 5ms);
    witness_.submitted(name, {.is_idempotent = spec.call().handler() == "echo",
                              .retries = spec.retries(),
                              .after = {spec.after().begin(), spec.after().end()},
                              .after_end = {spec.after_end().begin(), spec.after_end().end()},
                              .is_held = spec.hold(),
                              .is_durable = spec.pool() != "memory"});
    return spec;
  }

  void add_constraints(auto& spec) {
    if (one_in(3)) spec.set_key(std::string(1 + 100 * below(3), 'k'));
    if (one_in(2)) (*spec.mutable_resources())[kCpus] = std::array{0.5, 1.0, 2.0, 4.0}[below(4)];
    if (one_in(4)) (*spec.mutable_resources())[kGpus] = std::array{0.4, 1.0, 2.0}[below(3)];
    if (scene_ == Scene::kFleet && one_in(3)) (*spec.mutable_require())["kind"] = "remote";
  }

  void submit() {
    Client& client = clients_.emplace_back(Client{std::make_shared<engine::Submission>()});
    engine::Submission& submission = *client.submission;
    submission.mailbox =
        std::make_shared<engine::Mailbox>(engine::Mailbox::Interest::kEverything, [] {});
    submission.wait_for_room = one_in(2);
    submission.wait_for_result = true;
    for (client.awaited = 0; client.awaited == 0 || !one_in(4); ++client.awaited) {
      const bool repeats = !acknowledged_.empty() && one_in(10);
      const std::string name =
          repeats ? std::next(acknowledged_.begin(), below(acknowledged_.size()))->first
                  : fmt::format("job-{}", ++jobs_);
      v1::TaskSpec spec = repeats ? acknowledged_[name] : new_spec(name);
      if (!repeats && spec.pool() != "memory" && one_in(4)) {
        spec.set_request_id(name);
        with_request_id_[name] = spec;
      } else if (!repeats && scene_ != Scene::kPlain && one_in(8)) {
        spec.set_unique(std::to_string(below(2)));
        with_unique_text_.insert(name);
      }
      client.names.push_back(name);
      submission.add(spec, {.id = scene_ == Scene::kPlain ? 0U : name.back() % 3U});
    }
    world_.submit(client.submission);
    if (scene_ != Scene::kPlain) check_unique_texts();
  }

  void hang_up() {
    if (clients_.empty()) return;
    const auto client = clients_.begin() + below(clients_.size());
    engine::abandon(state(), *client->submission);
    client->submission->mailbox->close(state().unread_bytes);
    clients_.erase(client);
  }

  void cancel() {
    const auto sweep = std::make_shared<engine::Sweep>();
    sweep->stop_cause = model::StopCause::kCancel;
    sweep->selects = [every = 2 + below(12)](const engine::Task& task) {
      return task.id % every == 0;
    };
    engine::begin_sweep(state(), sweep);
    changes_.push_back({sweep});
  }

  void edit() {
    if (one_in(3)) return release_all();
    v1::TaskEdit changes;
    if (one_in(3)) changes.set_hold(true);
    if (!changes.hold() || one_in(2)) {
      changes.set_priority(static_cast<int>(below(3)));
      if (one_in(3)) changes.set_pool(any_pool().name);
      if (one_in(4)) set_time(changes.mutable_delay(), 20ms * below(2));
      if (one_in(4)) set_time(changes.mutable_timeout(), 2s);
      if (scene_ != Scene::kPlain && one_in(2)) add_constraints(changes);
    }
    // The selection, like a filter's, can depend on what the edit changes.
    begin_edit(changes, [every = 1 + below(4),
                         spared = one_in(2) ? any_pool().name : ""](const engine::Task& task) {
      return task.id % every == 0 && task.spec().pool() != spared;
    });
  }

  void release_all() {
    v1::TaskEdit changes;
    changes.set_hold(false);
    begin_edit(changes, [this](const engine::Task& task) {
      witness_.may_be_released(task);
      return task.progress().is_held;
    });
  }

  void begin_edit(const v1::TaskEdit& changes, std::function<bool(const engine::Task&)> selects) {
    Change change{std::make_shared<engine::Sweep>()};
    change.sweep->selects = std::move(selects);
    change.sweep->editing = std::make_unique<engine::Editing>(
        engine::Editing{changes, [](const auto&, const auto&) {}});
    for (Change& other : changes_) {
      if (other.sweep->editing) other.is_alone = change.is_alone = false;
    }
    engine::begin_sweep(state(), change.sweep);
    changes_.push_back(change);
  }

  void resize() {
    v1::PoolConfig changes;
    changes.set_core(below(4));
    changes.set_max(changes.core() + below(3));
    changes.set_queue(one_in(4) ? below(2) : 12);
    changes.set_policy(static_cast<v1::Policy>(1 + below(4)));
    changes.set_growth(one_in(3) ? v1::GROWTH_THREADS_FIRST : v1::GROWTH_QUEUE_FIRST);
    set_time(changes.mutable_keep_alive(), 30ms);
    changes.set_fair_share(scene_ != Scene::kPlain && one_in(2));
    ignoring_refusal([&] { engine::update_pool(state(), any_pool(), changes); });
  }

  void pause_or_resume() {
    ignoring_refusal([&] { engine::set_paused(state(), any_pool(), one_in(4)); });
  }

  void shut_down_or_revive() {
    engine::Pool& pool = any_pool();
    if (!one_in(8)) return ignoring_refusal([&] { engine::create_pool(state(), pool.name, {}); });
    if (one_in(2)) return engine::shut_down(state(), std::array{&pool});
    engine::shut_down_now(state(), std::array{&pool}, std::make_shared<engine::Sweep>());
  }

  void break_or_mend_handler() { world_.node.set_broken(any_pool().name, "warm", one_in(4)); }

  void roll() {
    rolls_.push_back(std::make_shared<engine::Roll>());
    engine::begin_roll(state(), "warm", rolls_.back());
  }

  void end_a_hook_run() { end_hook_runs(one_in(8) ? "a fault" : ""); }

  void end_hook_runs(const std::string& failure) {
    for (const engine::HookRun& run : std::exchange(state().hooks.to_run, {})) {
      if (failure.empty()) delivered_.insert(run.task);
      engine::on_hook_ended(state(), run, failure);
    }
  }

  // A task that is not durable is withdrawn, even after its end, if the lease on its id is refused.
  void check_hook_runs() {
    for (const engine::HookRun& run : state().hooks.to_run) {
      if (!state().hooks.by_name.at(run.hook).debts.contains(run.task)) continue;
      const engine::TaskPtr task = world_.find(run.task);
      expect(
          task && is_final(task->state) && (!task->durable || world_.store.rows.contains(run.task)),
          "a hook is told of task {}, which has not ended or is not stored", run.task);
    }
  }

  bool is_hook_owed() {
    return std::ranges::any_of(state().hooks.by_name,
                               [](const auto& entry) { return !entry.second.debts.empty(); });
  }

  void check_deliveries() const {
    for (const auto& [name, hook] : world_.settings->hooks) {
      for (const auto& [id, row] : world_.store.rows) {
        expect(!hook.on.contains(row.state) || delivered_.contains(id),
               "task {} never reached the hook", id);
      }
    }
  }

  void check_unique_texts() {
    std::set<std::pair<std::uint64_t, std::string>> taken;
    for (const engine::TaskTable* table : {&state().durable_tasks, &state().volatile_tasks}) {
      for (const auto& [id, task] : *table) {
        if (is_final(task->state) || task->withdrawn) continue;
        v1::TaskSpec spec;
        task->spec().unpack(spec, /*with_data=*/false);
        expect(
            spec.unique().empty() || taken.emplace(task->spec().owner().id, spec.unique()).second,
            "task {} shares its unique text", id);
      }
    }
  }

  void obey_orders() {
    for (unsigned left = 1 + below(20); left > 0 && world_.node.obey_an_order();) --left;
  }

  void end_an_attempt() {
    if (world_.node.running.empty()) return;
    const model::AttemptId id =
        std::next(world_.node.running.begin(), below(world_.node.running.size()))->first;
    world_.node.end(id, one_in(6) ? v1::TASK_STATE_FAILED : v1::TASK_STATE_SUCCEEDED, world_.now,
                    1ms);
  }

  void deliver_reports() {
    const auto declines = [](const model::Report& report) {
      return std::holds_alternative<model::report::Declined>(report);
    };
    if (std::ranges::any_of(world_.node.reports, declines)) invariants_.allow_excess();
    world_.deliver_reports(1 + below(6));
  }

  FakeRemote& any_remote() { return world_.remotes[below(world_.remotes.size())]; }

  void end_an_attempt_on(FakeRemote& remote) {
    if (remote.running.empty()) return;
    remote.end(std::next(remote.running.begin(), below(remote.running.size()))->first,
               one_in(6) ? v1::TASK_STATE_FAILED : v1::TASK_STATE_SUCCEEDED);
  }

  void work_on_a_node() {
    if (scene_ != Scene::kFleet) return;
    FakeRemote& remote = any_remote();
    if (!remote.is_connected() && one_in(6)) join(remote);
    if (one_in(3)) remote.heartbeat(state());
    for (unsigned left = below(8); left > 0 && remote.obey_an_order(world_.now);) --left;
    if (one_in(3)) end_an_attempt_on(remote);
    for (unsigned left = below(3); left > 0 && remote.deliver_a_report(state());) --left;
  }

  void trouble_a_node() {
    if (scene_ != Scene::kFleet) return;
    FakeRemote& remote = any_remote();
    switch (below(8)) {
      case 0: return remote.hang_up();
      case 1: return remote.hang_up(&state());
      case 2: return remote.restart_server();
      case 3: return remote.reboot();
      case 4: return world_.pass(1100ms);
      case 5: return set_drained(one_in(3) ? "server" : remote.offer().name(), one_in(3));
      case 6: return serve_pools(remote, 1 + below(kPools.size()));
      default:
        for (FakeRemote& other : world_.remotes) other.heartbeat(state());
        world_.pass(1100ms);
    }
  }

  // Attempts that the node never got may go back to a queue that is full.
  void join(FakeRemote& remote) {
    invariants_.allow_excess();
    remote.join(state());
  }

  void serve_pools(FakeRemote& remote, std::size_t count) {
    if (std::cmp_equal(remote.offer().pools_size(), count)) return;
    v1::Node offer = remote.offer();
    offer.mutable_pools()->Assign(kPools.begin(), kPools.begin() + count);
    remote.reload(offer);
    join(remote);
  }

  // Only for an idle node, so that whatever runs there has started under its end time.
  void move_an_end_time() {
    if (scene_ != Scene::kFleet) return;
    const std::string& name = any_remote().offer().name();
    const auto found = state().nodes.find(name);
    if (found == state().nodes.end() || found->second.running > 0 || one_in(2)) {
      return engine::set_end_time(state(), name, std::nullopt);
    }
    engine::set_end_time(state(), name, state().wall_now + Duration(10ms * below(150)).count());
  }

  void set_drained(const std::string& name, bool is_drained) {
    ignoring_refusal([&] { engine::set_drained(state(), find_node(state(), name), is_drained); });
  }

  void begin_commit() { world_.begin_commit(); }

  void end_commit() {
    const auto is_unfit = [&](const auto& start) {
      const engine::Task& task = *start.task;
      if (task.state != v1::TASK_STATE_RUNNING) return false;
      const engine::Node& node = node_of(state(), task);
      return node.is_remote && (!node.link || station_of(*task.pool(), node) == nullptr ||
                                task.progress().attempts.back().keeper_id != holder_on(node, task));
    };
    if (std::ranges::any_of(state().after_commit.starts, is_unfit)) invariants_.allow_excess();
    world_.end_commit(one_in(40)   ? CommitOutcome::kRefused
                      : one_in(40) ? CommitOutcome::kUnknown
                                   : CommitOutcome::kCommitted);
  }

  void pass_time() { world_.pass(one_in(12) ? 260ms : 3ms); }

  // A fenced server exits, so that is a crash too.
  void crash() {
    if (world_.commit && one_in(2)) world_.store.commit(world_.commit->changes);
    one_in(3) ? world_.node.lose_power() : world_.node.lose_server();
    witness_.forget_unstored_ends(world_);
    clients_.clear();
    changes_.clear();
    rolls_.clear();
    invariants_.allow_excess();
    world_.start_server();
  }

  static void ignoring_refusal(const std::function<void()>& change) try {
    change();
  } catch (const model::Refusal&) {
  }

  void read_news() {
    for (Client& client : clients_) {
      engine::Mailbox::News news;
      client.submission->mailbox->take(SIZE_MAX, news, state().unread_bytes);
      for (const engine::Receipt& receipt : news.receipts) {
        const std::string& name = client.names[receipt.index];
        const bool is_twin =
            !receipt.error && receipt.is_repeat && with_unique_text_.contains(name);
        if (!is_twin) witness_.answered(world_, name, receipt);
        client.awaited -= receipt.error != nullptr;
        if (!receipt.error) acknowledged_.insert(with_request_id_.extract(name));
      }
      for (const engine::Snapshot& task : news.ended) witness_.ended(world_, task);
      client.awaited -= news.ended.size();
    }
    std::erase_if(clients_, [](const Client& client) { return client.awaited == 0; });
    std::erase_if(changes_, [this](Change& change) { return is_answered(change); });
  }

  bool is_answered(Change& change) {
    if (!change.sweep->is_done) return false;
    if (!change.commit) {
      change.commit = std::make_shared<engine::CommitWaiter>();
      if (!engine::await_commit(state(), change.commit)) change.commit->is_done = true;
    }
    if (!change.commit->is_done || !change.commit->failure.empty()) return change.commit->is_done;
    for (const model::TaskId id : change.sweep->others) {
      if (!change.sweep->editing) {
        witness_.cancelled(world_, id);
      } else if (change.is_alone) {
        witness_.edited(world_, id, change.sweep->editing->edit);
      }
    }
    return true;
  }

  bool are_nodes_back() const {
    return std::ranges::all_of(world_.remotes, &FakeRemote::is_connected);
  }

  std::string what_is_left() {
    std::string text;
    for (const engine::TaskTable* table : {&state().durable_tasks, &state().volatile_tasks}) {
      for (const auto& [id, task] : *table) {
        if (!is_final(task->state)) text += explain(state(), *task).explanation() + ". ";
      }
    }
    return text;
  }

  void let_all_finish() {
    for (int round = 0; round < 5 || state().unfinished_count > 0 || !clients_.empty() ||
                        !are_nodes_back() || is_hook_owed();
         ++round) {
      if (round == 5000)
        expect(false, "{} calls and these never end: {}", clients_.size(), what_is_left());
      for (auto& [name, pool] : state().pools) {
        ignoring_refusal([&, &pool = pool] { engine::create_pool(state(), pool.name, {}); });
        if (pool.paused) engine::set_paused(state(), pool, false);
        world_.node.set_broken(name, "warm", false);
      }
      if (changes_.empty()) release_all();
      end_an_attempt();
      set_drained("server", false);
      for (FakeRemote& remote : world_.remotes) {
        serve_pools(remote, kPools.size());
        remote.is_connected() ? remote.heartbeat(state()) : join(remote);
        set_drained(remote.offer().name(), false);
        engine::set_end_time(state(), remote.offer().name(), std::nullopt);
        end_an_attempt_on(remote);
      }
      world_.pass(100ms);
      for (world_.settle(); !state().hooks.to_run.empty(); world_.settle()) {
        end_hook_runs("");
        world_.step();
      }
      read_news();
    }
    world_.pass(1s);
    world_.settle();
    witness_.check_all_have_ended(world_);
    check_deliveries();
    expect(std::ranges::all_of(rolls_, [](const auto& roll) { return roll->is_done.load(); }),
           "a roll never ends");
    expect(state().durable_tasks.empty() && state().history.pins.empty() &&
               state().claims.empty() && state().task_timers.empty() && state().sweeps.empty() &&
               state().unfinished_bytes + state().unread_bytes + state().on_caller == 0,
           "something is left over in memory");
    expect(state().earmarks.empty() && state().key_count + state().shape_count == 0,
           "an earmark, a key or a shape is left over");
    engine::for_each_node(state(), [](const engine::Node& node) {
      expect(node.running == 0 && node.inventory.free() == node.inventory.total(),
             "{} is still taken", node.name());
    });
    expect(world_.node.held().empty() &&
               std::ranges::none_of(world_.remotes, &FakeRemote::holds_anything),
           "a node still holds an attempt");
  }

  std::mt19937 random_;
  const Scene scene_;
  const bool is_followed_;
  Follower follower_;
  Witness witness_;
  const std::function<void(const model::Assignment&)> on_begin_ =
      [this](const model::Assignment& assignment) { witness_.began(world_, assignment); };
  Invariants invariants_;
  World world_;
  int jobs_ = 0;
  std::vector<Client> clients_;
  std::vector<Change> changes_;
  std::vector<engine::RollPtr> rolls_;
  std::set<model::TaskId> delivered_;       // To the hook.
  std::set<std::string> with_unique_text_;  // The names of jobs.
  // Specs to send again, by name. Only those that were acknowledged must give the same task.
  std::map<std::string, v1::TaskSpec> with_request_id_;
  std::map<std::string, v1::TaskSpec> acknowledged_;
};

const std::array<Simulation::Move, 20> Simulation::kMoves{{
    {5, &Simulation::submit},
    {0.3, &Simulation::hang_up},
    {0.7, &Simulation::cancel},
    {2, &Simulation::edit},
    {0.7, &Simulation::resize},
    {0.7, &Simulation::pause_or_resume},
    {2, &Simulation::shut_down_or_revive},
    {1, &Simulation::break_or_mend_handler},
    {0.5, &Simulation::roll},
    {4, &Simulation::end_a_hook_run},
    {18, &Simulation::obey_orders},
    {20, &Simulation::end_an_attempt},
    {16, &Simulation::deliver_reports},
    {25, &Simulation::work_on_a_node},
    {2, &Simulation::trouble_a_node},
    {1, &Simulation::move_an_end_time},
    {14, &Simulation::begin_commit},
    {14, &Simulation::end_commit},
    {7, &Simulation::pass_time},
    {0.5, &Simulation::crash},
}};

TEST(Simulation, KeepsTheInvariants) {
  constexpr int kSteps = 1250;
  const std::uint32_t seeds = parse_count(environment_or("POOLD_SIMULATION_SEEDS", "200"));
  spdlog::set_level(spdlog::level::err);
  std::size_t runs = 0;
  const std::uint32_t first = parse_count(environment_or("POOLD_SIMULATION_FIRST_SEED", "0"));
  for (unsigned seed = first; seed < first + seeds; ++seed) {
    Simulation simulation(seed);
    ASSERT_NO_THROW(simulation.run(kSteps)) << "seed " << seed;
    runs += simulation.runs();
  }
  EXPECT_GT(runs, seeds * kSteps / 40) << "the histories are too idle to show anything";
}

}  // namespace
}  // namespace poold::testing
