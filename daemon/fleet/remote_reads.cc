#include "fleet/remote_reads.h"

namespace poold::fleet {

Cleanup RemoteReads::ask(wire::Read read, OnAnswer on_answer) {
  read.set_id(++last_id_);
  open_[last_id_] = {std::move(read), std::move(on_answer)};
  wake_();
  return Cleanup([self = shared_from_this(), id = last_id_] { self->withdraw(id); });
}

// The node hears of it with the next orders, or the next heartbeat's answer.
void RemoteReads::withdraw(std::uint64_t id) {
  if (open_.erase(id) > 0 && id <= last_id_sent_) withdrawn_.push_back(id);
}

void RemoteReads::take_orders(wire::Orders& batch) {
  for (const std::uint64_t id : std::exchange(withdrawn_, {})) {
    batch.add_orders()->set_cancel_read(id);
  }
  for (auto next = open_.upper_bound(last_id_sent_); next != open_.end(); ++next) {
    *batch.add_orders()->mutable_read() = next->second.read;
  }
  last_id_sent_ = last_id_;
}

void RemoteReads::answer(wire::Excerpt& excerpt) {
  const auto entry = open_.extract(excerpt.read_id());
  if (entry) entry.mapped().on_answer(checked_excerpt(excerpt, entry.mapped().read));
}

void RemoteReads::close() {
  for (const auto& [id, open_read] : std::exchange(open_, {})) open_read.on_answer(std::nullopt);
}

}  // namespace poold::fleet
