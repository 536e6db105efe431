#include "model/caller.h"

#include <algorithm>

#include "model/refusal.h"

namespace poold::model {
namespace {

// It is stored with tasks, so it must never change. The top bit sets it apart from every token's,
// and a hash of the name (FNV-1a) from that of an earlier user who had the uid.
std::uint64_t owner_id_of(const std::string& name, std::uint32_t uid) {
  std::uint32_t hash = 2166136261U;
  for (const char letter : name) hash = (hash ^ static_cast<unsigned char>(letter)) * 16777619U;
  return std::uint64_t{1} << 63 | std::uint64_t{hash} << 32 | uid;
}

}  // namespace

Caller Caller::local_admin() {
  Caller caller;
  caller.token.set_role(v1::ROLE_ADMIN);
  return caller;
}

Caller Caller::local_user(const std::string& name, std::uint32_t uid,
                          const std::vector<std::string>& pools) {
  Caller caller{.owner = owner_id_of(name, uid), .uid = uid};
  caller.token.set_name(name);
  caller.token.set_role(v1::ROLE_SUBMITTER);
  caller.token.set_allow_commands(true);
  caller.token.mutable_pools()->Assign(pools.begin(), pools.end());
  return caller;
}

std::string Caller::describe() const {
  if (owner == 0) return "the admin socket";
  return (uid ? "the user " : "the token ") + token.name();
}

bool Caller::may_see(const std::string& pool) const {
  const auto& pools = token.pools();
  return (pools.empty() && !uid) || std::find(pools.begin(), pools.end(), pool) != pools.end();
}

bool Caller::controls(std::uint64_t task_owner, const std::string& pool) const {
  return (is_admin() || task_owner == owner) && may_see(pool);
}

void Caller::require_pool(const std::string& pool) const {
  if (may_see(pool)) return;
  if (!uid) return require_every_pool();
  refuse(v1::ERROR_REASON_NOT_PERMITTED, "pool {} is not open to local users; users.pools has {}",
         pool, token.pools().empty() ? "none" : fmt::to_string(fmt::join(token.pools(), ", ")));
}

void Caller::require_every_pool() const {
  if (token.pools().empty() && !uid) return;
  refuse(v1::ERROR_REASON_NOT_PERMITTED, "{} is limited to these pools: {}", describe(),
         fmt::join(token.pools(), ", "));
}

void Caller::require_control(std::uint64_t task, std::uint64_t task_owner,
                             const std::string& pool) const {
  require_pool(pool);
  if (controls(task_owner, pool)) return;
  refuse(v1::ERROR_REASON_NOT_PERMITTED, "task {} belongs to someone else", task);
}

}  // namespace poold::model
