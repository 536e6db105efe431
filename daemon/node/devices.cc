#include "node/devices.h"

#include <asio/post.hpp>

namespace poold::node {

using keeper::ProcessId;

void Devices::claim(ProcessId id, const model::Grants& grants, std::function<void()> start,
                    Evict evict) {
  std::map<Device, Amount> shares;
  for (const model::Grant& grant : grants) {
    for (const std::string& device : grant.devices) {
      shares[{grant.resource, device}] = grant.amount / std::ssize(grant.devices);
    }
  }
  if (shares.empty()) return start();
  claims_[id] = {shares, std::move(start), std::move(evict)};
  for (const auto& [device, share] : shares) make_room(device);
  start_if_room(id);
}

void Devices::note_leaving(ProcessId id) {
  if (const auto found = claims_.find(id); found != claims_.end()) found->second.is_leaving = true;
}

void Devices::release(ProcessId id) {
  if (claims_.erase(id) + strays_.erase(id) == 0) return;
  // Posted, as a start may change the lists that the caller is going through.
  asio::post(io_, [this] {
    for (const ProcessId other : claimants()) start_if_room(other);
  });
}

Devices::Load Devices::load_of(const Device& device) const {
  Load load;
  for (const auto& [id, claim] : claims_) {
    const auto share = claim.shares.find(device);
    if (share == claim.shares.end()) continue;
    Amount& started = claim.is_leaving ? load.leaving : load.staying;
    (claim.start ? load.waiting : started) += share->second;
  }
  return load;
}

// The oldest workers go first.
void Devices::make_room(const Device& device) {
  for (const ProcessId id : claimants()) {
    const Claim& claim = claims_.at(id);
    if (!claim.evict || claim.is_leaving || !claim.shares.contains(device)) continue;
    const Load load = load_of(device);
    if (load.staying + load.waiting <= kWhole) return;
    const Evict evict = claim.evict;  // It may release its own claim.
    evict();
  }
}

// It waits only for those that are leaving, so never for longer than the kill grace.
void Devices::start_if_room(ProcessId id) {
  const auto found = claims_.find(id);
  if (found == claims_.end() || !found->second.start || !strays_.empty()) return;
  for (const auto& [device, share] : found->second.shares) {
    const Load load = load_of(device);
    if (load.leaving > 0 && load.staying + load.leaving + share > kWhole) return;
  }
  std::exchange(found->second.start, nullptr)();
}

// A copy, for loops whose steps release claims.
std::vector<ProcessId> Devices::claimants() const {
  std::vector<ProcessId> ids;
  ids.reserve(claims_.size());
  for (const auto& [id, claim] : claims_) ids.push_back(id);
  return ids;
}

}  // namespace poold::node
