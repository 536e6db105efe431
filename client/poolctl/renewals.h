#pragma once

#include <atomic>
#include <optional>
#include <unordered_map>

#include "client/client.h"

namespace poold::ctl {

// What `poolctl retry` has made of a batch's tasks, for when the batch is run again.
class Renewals {
 public:
  Renewals() = default;
  Renewals(client::Client& daemon, const std::string& batch);

  // Waits for the task's latest renewal to end. Nothing if it has none, or once `stop` is set.
  std::optional<v1::TaskResult> result_for(std::uint64_t id, const std::atomic<bool>& stop) const;
  bool has(std::uint64_t id) const { return renewal_of_.contains(id); }

 private:
  client::Client* daemon_ = nullptr;
  std::unordered_map<std::uint64_t, std::uint64_t> renewal_of_;
};

}  // namespace poold::ctl
