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

  // The task itself if it has none.
  std::uint64_t latest_of(std::uint64_t id) const;
  bool has(std::uint64_t id) const { return renewal_of_.contains(id); }

 private:
  std::unordered_map<std::uint64_t, std::uint64_t> renewal_of_;
};

// Waits for the task to end. Nothing once `stop` is set.
std::optional<v1::TaskResult> await_result(client::Client& daemon, std::uint64_t id,
                                           const std::atomic<bool>& stop);

}  // namespace poold::ctl
