#include "task/request_ids.h"

namespace poold::task {

std::shared_ptr<Claim> RequestIds::claim(std::uint64_t owner, const std::string& request_id) {
  std::pair key(owner, request_id);
  const std::lock_guard lock(mutex_);
  std::weak_ptr<Claim>& entry = claims_[key];
  if (auto existing = entry.lock()) return existing;
  std::shared_ptr<Claim> made(new Claim, [this, key = std::move(key)](const Claim* claim) {
    delete claim;
    const std::lock_guard guard(mutex_);
    if (const auto found = claims_.find(key); found != claims_.end() && found->second.expired()) {
      claims_.erase(found);
    }
  });
  entry = made;
  return made;
}

}  // namespace poold::task
