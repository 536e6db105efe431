#include "task/configure.h"

#include <google/protobuf/util/message_differencer.h>

#include "config/pool_rules.h"
#include "task/engine.h"
#include "task/pools.h"
#include "task/refusal.h"

namespace poold::task {
namespace {

using google::protobuf::util::MessageDifferencer;

void keep_fixed_settings(const config::Settings& old, config::Settings& wanted,
                         v1::ReloadResponse& report) {
  const auto keep = [&](const char* key, const auto& before, auto& after) {
    if (before != after) report.add_needs_restart(key);
    after = before;
  };
  keep("state_dir", old.state_dir, wanted.state_dir);
  keep("listen", old.listen, wanted.listen);
  keep("socket_group", old.socket_group, wanted.socket_group);
  keep("tls", old.tls, wanted.tls);
  keep("metrics.listen", old.metrics_listen, wanted.metrics_listen);
  // The transport's limit on a message is made from it, so it can be lowered but not raised.
  if (wanted.limits.max_payload_bytes > old.limits.max_payload_bytes) {
    keep("limits.max_payload_bytes", old.limits.max_payload_bytes, wanted.limits.max_payload_bytes);
  }
}

void require_handlers_unused(const State& state, const exec::Handlers& remaining) {
  const auto remains = [&](const auto& handler) { return remaining.contains(handler.first); };
  if (std::all_of(state.setup->handlers.begin(), state.setup->handlers.end(), remains)) return;
  v1::TaskSpec spec;
  for (const TaskPtr& task : state.unfinished_tasks()) {
    task->spec.unpack(spec);
    const std::string& handler = spec.call().handler();
    if (!state.setup->handlers.contains(handler) || remaining.contains(handler)) continue;
    refuse(v1::ERROR_REASON_WRONG_STATE, "handler {} cannot be removed while task {} is unfinished",
           handler, task->id);
  }
}

std::vector<Pool*> pools_gone_from(const config::Settings& settings, const State& state) {
  std::vector<Pool*> gone;
  for (const auto& [name, pool] : state.pools) {
    if (pool->configured && !settings.pools.contains(name)) gone.push_back(pool.get());
  }
  return gone;
}

}  // namespace

void apply_file_to_pools(State& state) {
  for (const auto& [name, wanted] : state.settings().pools) {
    const auto found = state.pools.find(name);
    const bool is_applied = found != state.pools.end() && found->second->configured &&
                            MessageDifferencer::Equals(*found->second->configured, wanted.config);
    if (is_applied) continue;
    Pool& pool = open_pool(state, name, config::with_defaults(wanted.config));
    pool.configured = wanted.config;
    store_pool(state, pool);
  }
}

v1::ReloadResponse reload(Engine& engine, config::Settings settings) {
  v1::ReloadResponse report;
  const std::shared_ptr<const Setup> old = engine.setup();
  keep_fixed_settings(old->settings, settings, report);
  exec::Handlers handlers = exec::load_handlers(settings, &engine.keeper, old->handlers);

  const auto state = engine.lock();
  const std::vector<Pool*> gone = pools_gone_from(settings, *state);
  for (const Pool* pool : gone) require_removable(*pool);
  require_handlers_unused(*state, handlers);

  state->setup = std::make_shared<Setup>(Setup{std::move(settings), std::move(handlers)});
  for (Pool* pool : gone) delete_pool(*state, *pool);
  apply_file_to_pools(*state);
  for (const auto& [name, pool] : state->pools) {
    apply_config(*state, *pool, pool->config());
    if (pool->dormant) continue;
    if (!pool->configured) report.add_pools_not_in_file(name);
    if (!pool->configured ||
        !MessageDifferencer::Equals(config::with_defaults(*pool->configured), pool->config())) {
      report.add_differing_pools(name);
    }
  }
  return report;
}

}  // namespace poold::task
