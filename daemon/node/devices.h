#pragma once

#include <asio/io_context.hpp>
#include <functional>
#include <map>
#include <set>

#include "keeper/channel.h"
#include "model/progress.h"

namespace poold::node {

// Which processes are on which devices. The engine never grants more than a device has, but it
// counts only attempts, and a warm worker keeps its device's memory between calls and until it has
// exited. So a process starts only once such workers are out of its way. For the node's thread.
class Devices {
 public:
  // Dismisses a worker, unless a call needs it.
  using Evict = std::function<void()>;

  explicit Devices(asio::io_context& io) : io_(io) {}

  // Calls `start` when there is room, which is at once if the grants have no devices.
  void claim(keeper::ProcessId id, const model::Grants& grants, std::function<void()> start,
             Evict evict = {});
  // For a process that is being stopped, and may be on any device. It is to be released too.
  void note_stray(keeper::ProcessId id) { strays_.insert(id); }
  // These two do nothing for a process that has no claim.
  void note_leaving(keeper::ProcessId id);
  // It has exited, or is not to start after all.
  void release(keeper::ProcessId id);

 private:
  using Device = std::pair<std::string, std::string>;  // The resource, and the device's id.
  struct Claim {
    std::map<Device, Amount> shares;
    std::function<void()> start;  // Empty once it has been called.
    Evict evict;
    bool is_leaving = false;
  };
  // The shares of one device.
  struct Load {
    Amount staying = 0;  // Of started processes.
    Amount leaving = 0;
    Amount waiting = 0;
  };

  Load load_of(const Device& device) const;
  void make_room(const Device& device);
  void start_if_room(keeper::ProcessId id);
  std::vector<keeper::ProcessId> claimants() const;

  asio::io_context& io_;
  std::map<keeper::ProcessId, Claim> claims_;
  std::set<keeper::ProcessId> strays_;
};

}  // namespace poold::node
