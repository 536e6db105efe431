#include "node/rolls.h"

namespace poold::node {

Cleanup Rolls::subscribe(std::string handler, Begin begin) {
  const auto entry = groups_.emplace(groups_.end(), std::move(handler), std::move(begin));
  return Cleanup([this, entry] { groups_.erase(entry); });
}

// The first failure answers it at once, though other groups may still be replacing their workers.
void Rolls::obey(const model::order::Roll& order) {
  const auto awaited = std::make_shared<std::size_t>(1);  // The groups, and this function.
  const Done done = [this, awaited, id = order.id](const std::string& failure) {
    if (*awaited == 0) return;
    *awaited = failure.empty() ? *awaited - 1 : 0;
    if (*awaited == 0) report_(model::report::Rolled{id, failure});
  };
  std::vector<Begin> groups;
  for (const auto& [handler, begin] : groups_) {
    if (handler == order.handler) groups.push_back(begin);
  }
  *awaited += groups.size();
  for (const Begin& begin : groups) begin(done);
  done({});
}

}  // namespace poold::node
