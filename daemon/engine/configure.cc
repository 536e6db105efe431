#include "engine/configure.h"

#include <google/protobuf/util/message_differencer.h>

#include "config/pool_rules.h"
#include "engine/fleet.h"
#include "engine/hooks.h"
#include "engine/pools.h"
#include "engine/schedules.h"
#include "model/refusal.h"

namespace poold::engine {

void apply_file_to_pools(State& state) {
  for (const auto& [name, wanted] : state.settings->pools) {
    const auto found = state.pools.find(name);
    const bool is_applied = found != state.pools.end() && found->second.configured &&
                            google::protobuf::util::MessageDifferencer::Equals(
                                *found->second.configured, wanted.config);
    if (is_applied) continue;
    Pool& pool =
        open_pool(state, name, config::with_defaults(wanted.config, state.settings->limits),
                  gives_size(wanted.config));
    pool.configured = wanted.config;
    store_pool(state, pool);
  }
}

void apply_settings(State& state, std::shared_ptr<const config::Settings> settings) {
  std::vector<Pool*> gone;
  for (auto& [name, pool] : state.pools) {
    if (!pool.configured || settings->pools.contains(name)) continue;
    require_removable(pool);
    gone.push_back(&pool);
  }
  for (const auto& [name, handler] : state.settings->handlers) {
    if (settings->handlers.contains(name) || state.unfinished_calls[name] == 0) continue;
    model::refuse(v1::ERROR_REASON_WRONG_STATE,
                  "handler {} cannot be removed while it has unfinished tasks ({})", name,
                  state.unfinished_calls[name]);
  }

  require_room_for_resources(state, model::offer_of(*settings));

  state.settings = std::move(settings);
  drop_removed_hooks(state);
  apply_file_to_schedules(state);
  configure_local_node(state);
  for (Pool* pool : gone) delete_pool(state, *pool);
  apply_file_to_pools(state);
  for (auto& [name, pool] : state.pools) apply_config(state, pool, pool.config());
}

}  // namespace poold::engine
