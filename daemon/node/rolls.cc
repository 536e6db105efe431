#include "node/rolls.h"

namespace poold::node {

Cleanup Rolls::subscribe(std::string handler, Begin begin) {
  const auto entry = crews_.emplace(crews_.end(), std::move(handler), std::move(begin));
  return Cleanup([this, entry] { crews_.erase(entry); });
}

// The first failure answers it at once, though other crews may still be replacing their workers.
void Rolls::obey(const model::order::Roll& order) {
  const auto awaited = std::make_shared<std::size_t>(1);  // The crews, and this function.
  const Done done = [this, awaited, id = order.id](const std::string& failure) {
    if (*awaited == 0) return;
    *awaited = failure.empty() ? *awaited - 1 : 0;
    if (*awaited == 0) report_(model::report::Rolled{id, failure});
  };
  std::vector<Begin> crews;
  for (const auto& [handler, begin] : crews_) {
    if (handler == order.handler) crews.push_back(begin);
  }
  *awaited += crews.size();
  for (const Begin& begin : crews) begin(done);
  done({});
}

}  // namespace poold::node
