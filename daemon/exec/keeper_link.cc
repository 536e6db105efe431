#include "exec/keeper_link.h"

#include <pthread.h>

namespace poold::exec {

using keeper::ProcessId;

KeeperLink::KeeperLink(Fd channel, const keeper::Hello& hello) : channel_(std::move(channel)) {
  keeper::ToKeeper greeting;
  *greeting.mutable_hello() = hello;
  send(greeting);
  keeper::ToServer answer;
  if (!read(answer) || !answer.has_welcome()) throw std::runtime_error("the keeper did not answer");
  welcome_ = answer.welcome();
  if (!welcome_.refusal().empty()) throw std::runtime_error(welcome_.refusal());
  for (const keeper::Key& key : welcome_.held()) slots_[ProcessId::of(key)];
}

void KeeperLink::listen(Events events) {
  thread_ = std::jthread([this, events = std::move(events)] {
    pthread_setname_np(pthread_self(), "keeper-link");
    for (keeper::ToServer message; read(message);) {
      if (message.has_exit()) {
        on_exit(message.exit());
      } else if (message.has_output()) {
        on_output(message.output());
      } else {
        events.order(message);
      }
    }
    events.lost();
  });
}

bool KeeperLink::read(keeper::ToServer& message) {
  while (!inbox_.next(message)) {
    if (!inbox_.receive(channel_.get())) return false;
  }
  return true;
}

// The keeper never waits for the server, so this blocks only briefly. If the keeper is gone, the
// link's thread is about to say so.
void KeeperLink::send(const keeper::ToKeeper& message, std::span<const int> descriptors) {
  const std::string bytes = keeper::encode(message);
  const std::lock_guard lock(send_mutex_);
  keeper::send_with_descriptors(channel_.get(), bytes, descriptors);
}

KeeperLink::Child KeeperLink::spawn(keeper::Spawn request, std::span<const int> descriptors) {
  const ProcessId id = ProcessId::of(request.key());
  std::unique_lock lock(mutex_);
  Child child = child_for(id, slots_[id]);
  lock.unlock();

  keeper::ToKeeper message;
  *message.mutable_spawn() = std::move(request);
  send(message, descriptors);

  // The keeper ignored whoever asked to follow this process before it existed.
  lock.lock();
  const auto first_peek = peeks_.lower_bound({id, 0});
  const bool is_followed = first_peek != peeks_.end() && first_peek->first.first == id;
  lock.unlock();
  if (is_followed) send_peek(id, 0);
  return child;
}

bool KeeperLink::holds(ProcessId id) {
  const std::lock_guard lock(mutex_);
  return slots_.contains(id);
}

std::optional<KeeperLink::Child> KeeperLink::reattach(ProcessId id) {
  const std::lock_guard lock(mutex_);
  const auto slot = slots_.find(id);
  if (slot == slots_.end()) return std::nullopt;
  return child_for(id, slot->second);
}

KeeperLink::Child KeeperLink::child_for(ProcessId id, const Slot& slot) {
  return {slot.exit, Cleanup([this, id] { dismiss(id); })};
}

void KeeperLink::dismiss_all_but(const std::set<ProcessId>& wanted) {
  for (const keeper::Key& key : welcome_.held()) {
    if (!wanted.contains(ProcessId::of(key))) dismiss(ProcessId::of(key));
  }
}

void KeeperLink::dismiss(ProcessId id) {
  std::unique_lock lock(mutex_);
  const auto slot = slots_.find(id);
  if (slot == slots_.end()) return;
  slot->second.dismissed = true;
  const bool exited = slot->second.exited;
  if (exited) slots_.erase(slot);
  lock.unlock();
  exited ? release(id) : stop(id, keeper::STOP_CAUSE_NONE);
}

void KeeperLink::on_exit(const keeper::Exit& exit) {
  const ProcessId id = ProcessId::of(exit.key());
  std::unique_lock lock(mutex_);
  const auto slot = slots_.find(id);
  if (slot == slots_.end() || std::exchange(slot->second.exited, true)) return;
  slot->second.promise.set_value(exit);
  if (!slot->second.dismissed) return;
  slots_.erase(slot);
  lock.unlock();
  release(id);
}

void KeeperLink::release(ProcessId id) {
  keeper::ToKeeper message;
  id.copy_to(message.mutable_release());
  send(message);
}

void KeeperLink::stop(ProcessId id, keeper::StopCause cause) {
  keeper::ToKeeper message;
  id.copy_to(message.mutable_stop()->mutable_key());
  message.mutable_stop()->set_cause(cause);
  send(message);
}

Cleanup KeeperLink::peek(ProcessId id, std::optional<std::uint64_t> larger_than,
                         std::function<void(const keeper::Output&)> on_output) {
  std::unique_lock lock(mutex_);
  const PeekKey key{id, ++peeks_made_};
  peeks_.emplace(key, std::move(on_output));
  lock.unlock();
  send_peek(id, larger_than);
  return Cleanup([this, key] {
    const std::lock_guard guard(mutex_);
    peeks_.erase(key);
  });
}

void KeeperLink::send_peek(ProcessId id, std::optional<std::uint64_t> larger_than) {
  keeper::ToKeeper message;
  id.copy_to(message.mutable_peek()->mutable_key());
  if (larger_than) message.mutable_peek()->set_larger_than(*larger_than);
  send(message);
}

void KeeperLink::on_output(const keeper::Output& output) {
  const ProcessId id = ProcessId::of(output.key());
  const std::lock_guard lock(mutex_);
  auto peek = peeks_.lower_bound({id, 0});
  for (; peek != peeks_.end() && peek->first.first == id; peek = peeks_.erase(peek)) {
    peek->second(output);
  }
}

}  // namespace poold::exec
