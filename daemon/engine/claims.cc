#include "engine/claims.h"

namespace poold::engine {
namespace {

std::string key_of(std::uint64_t number, std::string_view text) {
  std::string key;
  key.reserve(sizeof number + text.size());
  key.append(reinterpret_cast<const char*>(&number), sizeof number).append(text);
  return key;
}

}  // namespace

std::string request_key(std::uint64_t owner, std::string_view request_id) {
  return key_of(owner, request_id);
}

// No request id is empty, so the two kinds cannot meet.
std::string renewal_key(TaskId original) { return key_of(original, {}); }

Claim& Claims::acquire(std::string key) {
  auto fresh = std::make_unique<Claim>(Claim{std::move(key)});
  const std::string_view view = fresh->key;
  Claim& claim = *claims_.try_emplace(view, std::move(fresh)).first->second;
  ++claim.holders;
  return claim;
}

void Claims::release(Claim* claim) {
  if (claim != nullptr && --claim->holders == 0) claims_.erase(claims_.find(claim->key));
}

TaskId Claims::task_for(std::string_view key) const {
  const auto found = claims_.find(key);
  if (found == claims_.end()) return 0;
  const TaskPtr& task = found->second->task;
  return task && !task->withdrawn ? task->id : 0;
}

}  // namespace poold::engine
