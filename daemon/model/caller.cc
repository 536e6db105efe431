#include "model/caller.h"

#include <algorithm>

#include "model/refusal.h"

namespace poold::model {

Caller Caller::local_admin() {
  Caller caller;
  caller.token.set_role(v1::ROLE_ADMIN);
  return caller;
}

bool Caller::may_see(const std::string& pool) const {
  const auto& pools = token.pools();
  return pools.empty() || std::find(pools.begin(), pools.end(), pool) != pools.end();
}

bool Caller::controls(std::uint64_t task_owner, const std::string& pool) const {
  return (is_admin() || task_owner == owner) && may_see(pool);
}

void Caller::require_pool(const std::string& pool) const {
  if (!may_see(pool)) require_every_pool();
}

void Caller::require_every_pool() const {
  if (token.pools().empty()) return;
  refuse(v1::ERROR_REASON_NOT_PERMITTED, "the token {} is limited to these pools: {}", token.name(),
         fmt::join(token.pools(), ", "));
}

void Caller::require_control(std::uint64_t task, std::uint64_t task_owner,
                             const std::string& pool) const {
  require_pool(pool);
  if (controls(task_owner, pool)) return;
  refuse(v1::ERROR_REASON_NOT_PERMITTED, "task {} belongs to someone else", task);
}

}  // namespace poold::model
