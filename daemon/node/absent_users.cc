#include "node/absent_users.h"

#include <spdlog/spdlog.h>

namespace poold::node {
namespace {

constexpr auto kTimeUntilNextOffer = std::chrono::minutes(1);

}  // namespace

void AbsentUsers::decline(const model::Assignment& assignment, const std::string& why) {
  const auto [wait, is_new] = waits_.try_emplace(
      {assignment.pool->name, model::runner_of(*assignment.spec->shared())}, io_);
  if (is_new) {
    spdlog::warn("leaving a user's commands in pool {} to other nodes: {}", assignment.pool->name,
                 why);
    wait->second.expires_after(kTimeUntilNextOffer);
    wait->second.async_wait([this, key = wait->first](const asio::error_code& cancelled) {
      if (cancelled) return;
      waits_.erase(key);
      report_(model::report::Ready{key.first, key.second});
    });
  }
  report_(model::report::Declined{assignment.id.task});
}

}  // namespace poold::node
