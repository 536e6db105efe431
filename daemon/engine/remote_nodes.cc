#include "engine/remote_nodes.h"

#include "engine/attempts.h"
#include "engine/fleet.h"
#include "engine/rolls.h"
#include "model/refusal.h"
#include "store/error.h"
#include "store/records.pb.h"

namespace poold::engine {
namespace {

// For SIGKILL to take effect, and for clocks that run at slightly different rates.
constexpr Duration kKillMargin = std::chrono::seconds(1);

Duration kill_grace_on(const State& state, const Node& node) {
  return std::max(state.settings->kill_grace, node.kill_grace);
}

void set_node_timer(State& state, Node& node, Time deadline) {
  if (node.timer && *node.timer <= deadline) return;
  if (node.timer) state.node_timers.erase({*node.timer, node.name()});
  state.node_timers.insert({*(node.timer = deadline), node.name()});
}

void extend_lease(State& state, Node& node, Duration lease) {
  node.lease_end = std::max(node.lease_end, state.now + lease);
  node.lost_at.reset();
  set_node_timer(state, node, node.lease_end);
}

void cut_link(State& state, Node& node) {
  if (!node.link) return;
  node.link->is_cut = true;
  node.link->orders.clear();
  fail_rolls(state, node);
  state.wake(std::exchange(node.link, nullptr));
  state.has_fleet_changed = true;
}

// By id.
std::vector<TaskPtr> tasks_on(State& state, const Node& node) {
  std::vector<TaskPtr> tasks;
  if (node.running == 0) return tasks;
  for (const auto& [id, task] : state.running) {
    if (&node_of(state, *task) == &node) tasks.emplace_back(*task);
  }
  std::ranges::sort(tasks, {}, [](const TaskPtr& task) { return task->id; });
  return tasks;
}

model::Outcome interruption(const Node& node, std::string_view what) {
  return {.state = v1::TASK_STATE_INTERRUPTED,
          .reason = fmt::format("interrupted because node {} {}", node.name(), what)};
}

void lose(State& state, Node& node) {
  for (const TaskPtr& task : tasks_on(state, node)) {
    // The others go back to the queue once their start is stored.
    if (task->at_node) end_lost_attempt(state, *task, interruption(node, "was lost"));
  }
  node.absence = v1::NODE_STATE_LOST;
  store_node(state, node);
}

void require_name_is_free(const State& state, const model::Greeting& greeting) {
  const std::string& name = greeting.offer.name();
  const auto refuse = [&](std::string_view why) {
    model::refuse(v1::ERROR_REASON_ALREADY_EXISTS,
                  "the name {} is taken {}; give this node another with --name", name, why);
  };
  if (state.local.works && state.local.name() == name) refuse("by the server");
  const auto found = state.nodes.find(name);
  if (found == state.nodes.end()) {
    if (const auto most = state.settings->limits.max_nodes; state.nodes.size() >= most) {
      model::refuse(v1::ERROR_REASON_AT_LIMIT,
                    "limits.max_nodes ({}) is reached; remove the nodes that are gone", most);
    }
    return;
  }
  // A new keeper may be the same machine after a reboot, or a second machine with the same name
  // while the first is cut off and still at work. Nothing tells the two apart.
  const Node& node = found->second;
  if (node.facts.keeper_id == greeting.facts.keeper_id) return;
  if (node.link) refuse("by a node that is connected");
  if (node.offer.server() && !greeting.offer.server()) refuse("by one of the servers");
  if (node.running > 0) refuse("until the unreachable node that has it is lost");
}

// A server that stands by only finishes what it began as the leader.
void limit_to_own_attempts(model::Greeting& greeting, const std::vector<TaskPtr>& tasks) {
  std::set<std::string> pools;
  for (const TaskPtr& task : tasks) pools.insert(task->pool()->name);
  greeting.offer.mutable_pools()->Assign(pools.begin(), pools.end());
  greeting.is_leaving = true;
}

// Counts those of the offer's own that the server has not heard of.
std::size_t new_resource_names(const State& state, const v1::Node& offer) {
  return std::ranges::count_if(offer.resources(), [&](const v1::Resource& resource) {
    return !is_built_in_resource(resource.name()) && !state.resource_names.find(resource.name());
  });
}

// The server has room for few names, so one token must not use them up.
void require_room_for_token(const State& state, const model::Greeting& greeting) {
  const std::size_t added = new_resource_names(state, greeting.offer);
  const auto found = state.resource_names_by_token.find(greeting.token);
  const std::size_t before = found != state.resource_names_by_token.end() ? found->second : 0;
  if (added == 0 || before + added <= kMostNamedResources) return;
  model::refuse(v1::ERROR_REASON_AT_LIMIT,
                "the nodes of one token can bring at most {} new names of resources, and this "
                "would make {}",
                kMostNamedResources, before + added);
}

void take_remote_offer(State& state, Node& node, v1::Node offer, std::uint64_t token) {
  if (const std::size_t added = new_resource_names(state, offer)) {
    state.resource_names_by_token[token] += added;
  }
  node.token = token;
  take_offer(state, node, std::move(offer));
}

// Reconciles an attempt with a node that has connected. A command lasts as long as its keeper, and
// a call as long as its server. So if the same process lacks the attempt, it never got the order.
void reconcile(State& state, Node& node, Task& task, bool is_held) {
  if (is_held) {
    send_to_node(state, task);
    if (task.stop_cause == StopCause::kNone) return;
    state.send(node, model::order::Stop{task.latest_attempt(), task.stop_cause});
  } else if (task.progress().attempts.back().keeper_id != holder_on(node, task)) {
    end_lost_attempt(state, task, interruption(node, "was restarted"));
  } else if (task.stop_cause != StopCause::kNone) {
    end_lost_attempt(state, task, interruption(node, "never got it"));
  } else {
    launch_attempt(state, task);
  }
}

// Makes up for any Shrink that the node has missed. A server that has just started has no workers
// yet, and leaves the node as many as a pool would keep.
void limit_warm_workers(State& state, Node& node) {
  for (const std::string& name : node.offer.pools()) {
    std::size_t kept = 0;
    if (const auto found = state.pools.find(name); found != state.pools.end()) {
      const Pool& pool = found->second;
      const PoolConfig& config = pool.scheduler.config();
      const bool keeps_core = pool.state == v1::POOL_STATE_RUNNING && !config.allow_core_timeout;
      kept = std::max(pool.scheduler.workers(), keeps_core ? config.core : 0);
    }
    state.send(node, model::order::Shrink{name, kept});
  }
}

}  // namespace

void join(State& state, model::Greeting greeting, const LinkPtr& link) {
  require_name_is_free(state, greeting);
  require_room_for_resources(state, greeting.offer);
  require_room_for_token(state, greeting);
  link->node = greeting.offer.name();
  link->can_roll = greeting.can_roll;
  Node& node = state.nodes[link->node];
  const std::vector<TaskPtr> tasks = tasks_on(state, node);
  if (greeting.offer.server()) limit_to_own_attempts(greeting, tasks);
  cut_link(state, node);
  node.is_remote = true;
  node.link = link;
  node.facts = greeting.facts;
  node.server_id = greeting.server_id;
  node.kill_grace = greeting.kill_grace;
  node.is_leaving = greeting.is_leaving;
  node.absence = v1::NODE_STATE_UNSPECIFIED;
  take_remote_offer(state, node, std::move(greeting.offer), greeting.token);
  on_heartbeat(state, node, greeting.is_leaving);
  store_node(state, node);
  review_fleet(state);  // What follows goes by the pools' sizes and lanes.

  for (auto& [name, pool] : state.pools) {
    const auto is_its = [&, &pool = pool](const TaskPtr& task) { return task->pool() == &pool; };
    if (served_pool(pool, node) == nullptr && std::ranges::none_of(tasks, is_its)) continue;
    state.send(node, model::order::Configure{pool.profile});
  }
  limit_warm_workers(state, node);
  std::set<model::AttemptId> given_up = greeting.held;
  for (const TaskPtr& task : tasks) {
    if (task->at_node) given_up.erase(task->latest_attempt());
  }
  if (!given_up.empty()) node.cleared_after = state.journal.latest();
  for (const TaskPtr& task : tasks) {
    // The others are launched, or put back, once their start is stored.
    if (task->at_node)
      reconcile(state, node, *task, greeting.held.contains(task->latest_attempt()));
  }
  for (const model::AttemptId id : given_up) release_when_stored(state, node, id);
}

Node* node_on(State& state, const Link& link) {
  return link.is_cut ? nullptr : &state.nodes.at(link.node);
}

Duration on_heartbeat(State& state, Node& node, bool is_leaving) {
  const Duration lease = state.settings->node_timeout;
  node.last_seen = state.wall_now;
  extend_lease(state, node, lease);
  state.has_fleet_changed |= is_leaving && !node.is_leaving;
  node.is_leaving |= is_leaving;
  const Duration with_kill = node.lease_end - state.now + kill_grace_on(state, node);
  // The next server waits this long for the node. It is stored at once if it has grown, and if it
  // has shrunk, only when no longer lease is running.
  if (with_kill > node.stored_lease || node.lease_end == state.now + lease) {
    if (std::exchange(node.stored_lease, with_kill) != with_kill) store_node(state, node);
  }
  return lease;
}

Task* attempt_on(State& state, const Node& node, model::AttemptId id) {
  const auto found = state.running.find(id.task);
  if (found == state.running.end()) return nullptr;
  Task& task = *found->second;
  const bool is_its = task.at_node && task.latest_attempt() == id && &node_of(state, task) == &node;
  return is_its ? &task : nullptr;
}

void on_report(State& state, Node& node, model::RemoteReport& report) {
  if (auto* ended = std::get_if<model::report::Ended>(&report.report)) {
    ended->began_next = false;
    if (attempt_on(state, node, {ended->task, report.attempt}) != nullptr) on_report(state, *ended);
  } else if (const auto* declined = std::get_if<model::report::Declined>(&report.report)) {
    if (attempt_on(state, node, {declined->task, report.attempt}) == nullptr) return;
    on_report(state, *declined);
  } else if (const auto* progressed = std::get_if<model::report::Progressed>(&report.report)) {
    if (attempt_on(state, node, {progressed->task, report.attempt}) == nullptr) return;
    on_report(state, *progressed);
  } else if (const auto* rolled = std::get_if<model::report::Rolled>(&report.report)) {
    on_report(state, *rolled, node);
  } else {
    on_report(state, std::get<model::report::Ready>(report.report), node);
  }
}

void disconnect(State& state, Node& node) {
  cut_link(state, node);
  if (!node.is_leaving || node.running > 0) return;
  node.absence = v1::NODE_STATE_STOPPED;
  store_node(state, node);
}

// The kill is waited for from when the lease is found to be over. So after a pause of the server
// itself, nodes have that long to come back.
void fire_node_timers(State& state) {
  auto& timers = state.node_timers;
  for (; !timers.empty() && timers.begin()->first <= state.now && state.can_work();
       --state.work_left) {
    Node& node = state.nodes.at(timers.begin()->second);
    timers.erase(timers.begin());
    node.timer.reset();
    // A start that was being stored as its node was lost comes back as running after a crash.
    if (node.absence != v1::NODE_STATE_UNSPECIFIED && node.running == 0) continue;
    if (state.now < node.lease_end) {
      set_node_timer(state, node, node.lease_end);
      continue;
    }
    cut_link(state, node);
    if (!node.lost_at) node.lost_at = state.now + kill_grace_on(state, node) + kKillMargin;
    state.now < *node.lost_at ? set_node_timer(state, node, *node.lost_at) : lose(state, node);
  }
}

void restore_node(State& state, const std::string& name, const std::string& bytes) {
  stored::Node record;
  if (!record.ParseFromString(bytes) || record.offer().name() != name) {
    throw store::unreadable("node " + name);
  }
  const bool is_own = name.empty() || (record.offer().server() && name == state.local.name());
  Node& node = is_own ? state.local : state.nodes[name];
  node.is_drained = record.is_drained();
  if (is_own) return;
  node.is_remote = true;
  node.facts = {record.keeper_id(), record.is_root(), record.limits_memory()};
  node.absence = record.absence();
  node.last_seen = since_epoch(record.offer().last_seen_time()).count();
  node.stored_lease = Duration(record.lease());
  take_remote_offer(state, node, record.offer(), record.token());
  extend_lease(
      state, node,
      std::max(state.settings->node_timeout, node.stored_lease - state.settings->kill_grace));
}

}  // namespace poold::engine
