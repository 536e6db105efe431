#include "engine/lanes.h"

#include <absl/hash/hash.h>

#include "engine/earmarks.h"
#include "engine/end_times.h"
#include "engine/shares.h"
#include "engine/wait_queues.h"
#include "model/refusal.h"

namespace poold::engine {
namespace {

using model::make_error;
using Shared = model::Spec::Shared;

// Only tasks with nearly the same timeout share a lane, so that a short one can fill a gap, or a
// node's last hour, that a long one ahead of it cannot.
std::int64_t timeout_class(const Shared& spec) {
  return spec.options.timeout ? rounded_timeout(*spec.options.timeout).count() : -1;
}

const model::Shape& shape_of(const Shared& spec) {
  static const model::Shape kPlain;
  return spec.shape ? *spec.shape : kPlain;
}

bool has_handler(const State& state, const Node& node, const std::string& handler) {
  if (config::is_built_in(handler)) return true;
  return node.is_remote ? std::ranges::count(node.offer.handlers(), handler) > 0
                        : state.settings->handlers.contains(handler);
}

bool has_label(const Node& node, const std::pair<const std::string, std::string>& label) {
  const auto found = node.offer.labels().find(label.first);
  return found != node.offer.labels().end() && found->second == label.second;
}

bool may_run_command(const Pool& pool, const model::Owner& owner, const Node& node) {
  if (owner.uid) return node.facts.is_root;
  return !owner.untrusted || !pool.profile->user.empty() || !node.facts.is_root;
}

bool can_limit_memory(const Shared& spec, const Node& node) {
  return !shape_of(spec).has_memory_limit || node.facts.limits_memory;
}

bool is_runnable_on(const State& state, const Pool& pool, const Shared& spec, const Node& node) {
  return spec.names_program()
             ? may_run_command(pool, spec.owner, node) && can_limit_memory(spec, node)
             : has_handler(state, node, *spec.handler);
}

bool has_all_needs(const Node& node, const Lane& lane) {
  return lane.needs.size() == lane.amounts.size() &&
         node.inventory.lacking(lane.needs, node.inventory.total()) == 0 &&
         std::ranges::all_of(shape_of(*lane.spec).labels,
                             [&](const auto& label) { return has_label(node, label); });
}

Amounts amounts_with_defaults(const State& state, const Pool& pool, const Shared& spec) {
  Amounts amounts = shape_of(spec).resources;
  const auto& handlers = state.settings->handlers;
  if (const auto found = spec.handler ? handlers.find(*spec.handler) : handlers.end();
      found != handlers.end()) {
    amounts.insert(found->second.resources.begin(), found->second.resources.end());
  }
  amounts.merge(checked_amounts(pool.config().resources().amounts()));
  std::erase_if(amounts, [](const auto& entry) { return entry.second == 0; });
  return amounts;
}

std::optional<v1::Error> refusal_of(const State& state, const Pool& pool, const Lane& lane) {
  const Shared& spec = *lane.spec;
  if (const auto gpus = lane.amounts.find(kGpus);
      gpus != lane.amounts.end() && gpus->second > kWhole && gpus->second % kWhole != 0) {
    return make_error(v1::ERROR_REASON_INVALID_REQUEST,
                      "ask for whole gpus, or for a fraction of one");
  }
  const bool is_forbidden = spec.names_program() && pool.profile->handlers_only;
  if (pool.has_fleet && !is_forbidden) return {};
  if (auto error = why_not_runnable(state, pool, spec, state.local)) return error;
  if (has_all_needs(state.local, lane)) return {};
  return make_error(
      v1::ERROR_REASON_INVALID_REQUEST,
      "the task could never start: this machine has " + missing_from(state, state.local, lane));
}

void refresh(const State& state, const Pool& pool, Lane& lane) {
  const Shared& spec = *lane.spec;
  lane.amounts = amounts_with_defaults(state, pool, spec);
  lane.needs.clear();
  lane.resources = 0;
  for (const auto& [name, amount] : lane.amounts) {
    if (const std::optional<ResourceId> resource = state.resource_names.find(name)) {
      lane.needs.push_back({*resource, amount});
      lane.resources |= set_of(*resource);
    }
  }
  lane.has_timeout = pool.profile->timeout_for(spec) > Duration::zero();
  lane.warm_user = spec.handler ? std::hash<std::string>()(pool.name + "/" + *spec.handler) : 0;
  if (spec.has_worker()) lane.warm_user += spec.owner.id;
  lane.checked_at = 0;
  lane.lack_of_node = nullptr;
  std::optional<v1::Error> refusal = refusal_of(state, pool, lane);
  lane.refusal = refusal ? std::make_shared<v1::Error>(std::move(*refusal)) : nullptr;

  // A queued task that may no longer run anywhere is started here, and fails with the reason. One
  // whose resource has gone waits for it.
  const bool is_fit = !why_not_runnable(state, pool, spec, state.local) || lane.refusal;
  const bool is_held = state.holds_worker_calls && uses_warm_worker(state, spec);
  lane.runs_locally = is_fit && !is_held && has_all_needs(state.local, lane);
}

void remove_if_unused(Pool& pool, Lane& lane) {
  if (lane.unfinished > 0 || &lane == pool.latest_lane) return;
  std::erase(lane.share->lanes, &lane);
  if (lane.share->lanes.empty()) pool.shares.erase(lane.spec->owner.id);
  pool.lanes.erase(pool.lanes.find(lane.spec.get()));
}

}  // namespace

std::size_t SameLane::operator()(const Shared* spec) const {
  const model::Shape& shape = shape_of(*spec);
  const std::string_view handler = spec->handler ? *spec->handler : std::string_view();
  return absl::HashOf(spec->owner.id, handler, timeout_class(*spec), shape.resources, shape.labels);
}

bool SameLane::operator()(const Shared* a, const Shared* b) const {
  return a->owner == b->owner && a->handler == b->handler && a->has_worker() == b->has_worker() &&
         timeout_class(*a) == timeout_class(*b) && shape_of(*a) == shape_of(*b);
}

Lane& lane_for(const State& state, Pool& pool, const model::Spec& spec) {
  if (pool.latest_spec == spec.shared()) return *pool.latest_lane;
  pool.latest_spec = spec.shared();
  const auto [entry, is_new] = pool.lanes.try_emplace(spec.shared().get());
  Lane& lane = entry->second;
  if (is_new) {
    lane.pool = &pool;
    lane.serial = ++pool.serials;
    lane.spec = spec.shared();
    lane.share = &pool.shares[spec.owner().id];
    if (lane.share->lanes.empty()) open_share(state, pool, *lane.share);
    lane.share->lanes.push_back(&lane);
    refresh(state, pool, lane);
  }
  if (Lane* previous = std::exchange(pool.latest_lane, &lane)) remove_if_unused(pool, *previous);
  return lane;
}

void join_lane(State& state, Pool& pool, Task& task) {
  Lane& lane = *(task.lane = &lane_for(state, pool, task.spec()));
  if (lane.unfinished++ == 0 && lane.spec->shape) ++state.shape_count;
  ++lane.share->unfinished;
}

void leave_lane(State& state, Pool& pool, Task& task) {
  Lane& lane = *std::exchange(task.lane, nullptr);
  if (--lane.unfinished == 0 && lane.spec->shape) --state.shape_count;
  --lane.share->unfinished;
  open_gate(state, pool, lane.share->serial);
  remove_if_unused(pool, lane);
}

void refresh_lanes(State& state, Pool& pool) {
  for (auto& [spec, lane] : pool.lanes) refresh(state, pool, lane);
  review_earmarks(state, pool, /*has_changed=*/true);
}

bool uses_warm_worker(const State& state, const Shared& spec) {
  return spec.has_worker() || (spec.handler && config::has_workers(*state.settings, *spec.handler));
}

std::optional<v1::Error> why_not_runnable(const State& state, const Pool& pool, const Shared& spec,
                                          const Node& node) {
  if (!spec.names_program()) {
    if (has_handler(state, node, *spec.handler)) return {};
    return make_error(
        v1::ERROR_REASON_NOT_FOUND,
        node.is_remote ? fmt::format("node {} has no handler '{}'", node.name(), *spec.handler)
                       : fmt::format("there is no handler named '{}'; there are {}", *spec.handler,
                                     fmt::join(config::handler_names(*state.settings), ", ")));
  }
  if (pool.profile->handlers_only) {
    return make_error(v1::ERROR_REASON_NOT_PERMITTED, "pool " + pool.name + " runs handlers only");
  }
  if (!can_limit_memory(spec, node)) {
    return make_error(
        v1::ERROR_REASON_WRONG_STATE,
        fmt::format("a memory limit cannot be enforced {}: the daemon needs a delegated "
                    "cgroup v2 with the memory controller, as its systemd unit gives it",
                    node.is_remote ? "on node " + node.name() : "here"));
  }
  if (may_run_command(pool, spec.owner, node)) return {};
  const std::string subject = node.is_remote ? "node " + node.name() : "the daemon";
  return make_error(
      v1::ERROR_REASON_NOT_PERMITTED,
      spec.owner.uid
          ? fmt::format("{} is not root, so it cannot run commands as {}", subject, spec.owner.name)
          : fmt::format("{} runs as root, so a submitter's commands need a pool that names a user, "
                        "and pool {} does not",
                        subject, pool.name));
}

std::string missing_from(const State& state, const Node& node, const Lane& lane) {
  for (const auto& label : shape_of(*lane.spec).labels) {
    if (!has_label(node, label)) return printable("no label " + label.first + "=" + label.second);
  }
  const Inventory& inventory = node.inventory;
  for (const auto& [name, amount] : lane.amounts) {
    const std::optional<ResourceId> resource = state.resource_names.find(name);
    const Amount total = resource ? inventory.sum(*resource, inventory.total()) : 0;
    if (total == 0) return fmt::format("no resource named '{}'", name);
    if (inventory.lacking({{*resource, amount}}, inventory.total()) == 0) continue;
    return fmt::format("{} {}{}, and the task asks for {}", format_amount(name, to_number(total)),
                       name, total > amount ? ", to be had whole or as a fraction of one" : "",
                       format_amount(name, to_number(amount)));
  }
  return {};
}

bool can_run(const State& state, const Pool& pool, const Node& node, const Lane& lane) {
  if (!node.is_remote) return lane.runs_locally;
  return is_runnable_on(state, pool, *lane.spec, node) && has_all_needs(node, lane);
}

Gap gap_of(const State& state, const Pool& pool, const Node& node, const Lane& lane) {
  const auto is_missing = [&](const auto& label) { return !has_label(node, label); };
  Inventory::Levels all = node.inventory.total();
  return {!is_runnable_on(state, pool, *lane.spec, node),
          std::ranges::count_if(shape_of(*lane.spec).labels, is_missing),
          node.inventory.set_aside(lane.needs, all)};
}

}  // namespace poold::engine
