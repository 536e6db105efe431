#include "node/keeper_link.h"

#include <asio/post.hpp>

namespace poold::node {

using keeper::ProcessId;

KeeperLink::KeeperLink(asio::io_context& io, Fd channel, const keeper::Hello& hello)
    : channel_(io) {
  keeper::ToKeeper greeting;
  *greeting.mutable_hello() = hello;
  write_all(channel.get(), keeper::encode(greeting), "cannot greet the keeper");
  keeper::ToServer answer;
  while (!inbox_.next(answer) && inbox_.receive(channel.get())) {
  }
  if (!answer.has_welcome()) throw std::runtime_error("the keeper did not answer");
  welcome_ = answer.welcome();
  if (!welcome_.refusal().empty()) throw std::runtime_error(welcome_.refusal());
  for (const keeper::Key& key : welcome_.held()) processes_[ProcessId::of(key)];
  channel_.assign(channel.release());
  channel_.non_blocking(true);
}

void KeeperLink::listen(Events events) {
  events_ = std::move(events);
  read_messages();  // Those that came with the welcome.
  await_messages();
}

void KeeperLink::await_messages() {
  channel_.async_wait(asio::posix::descriptor_base::wait_read, [this](const asio::error_code&) {
    if (!inbox_.receive(channel_.native_handle())) return events_.lost();
    read_messages();
    await_messages();
  });
}

void KeeperLink::read_messages() {
  for (keeper::ToServer message; inbox_.next(message);) {
    if (message.has_exit()) {
      on_exit(*message.mutable_exit());
    } else if (message.has_output()) {
      events_.output(message.output());
    } else {
      events_.order(message);
    }
  }
}

// Messages of one turn of the loop go out together.
void KeeperLink::send(const keeper::ToKeeper& message, std::vector<Fd> descriptors) {
  constexpr std::size_t kLargestToExtend = 64 << 10;
  if (outbox_.empty()) asio::post(channel_.get_executor(), [this] { flush(); });
  if (outbox_.empty() || !descriptors.empty() || outbox_.back().bytes.size() > kLargestToExtend) {
    outbox_.push_back({keeper::encode(message), 0, std::move(descriptors)});
  } else {
    outbox_.back().bytes += keeper::encode(message);
  }
}

void KeeperLink::when_sent(std::function<void()> action) {
  outbox_.empty() ? action() : when_sent_.push_back(std::move(action));
}

// If the keeper is gone, the reading side is about to say so.
void KeeperLink::flush() {
  while (!outbox_.empty()) {
    PendingWrite& pending = outbox_.front();
    const ssize_t sent = keeper::send_some(channel_.native_handle(),
                                           std::string_view(pending.bytes).substr(pending.sent),
                                           pending.descriptors);
    if (sent < 0) {
      if (errno != EAGAIN) return;
      return channel_.async_wait(asio::posix::descriptor_base::wait_write,
                                 [this](const asio::error_code&) { flush(); });
    }
    pending.descriptors.clear();
    pending.sent += sent;
    if (pending.sent == pending.bytes.size()) outbox_.pop_front();
  }
  for (const auto& action : std::exchange(when_sent_, {})) action();
}

void KeeperLink::spawn(keeper::Spawn request, OnExit on_exit, std::vector<Fd> descriptors) {
  processes_[ProcessId::of(request.key())] = {std::move(on_exit)};
  keeper::ToKeeper message;
  *message.mutable_spawn() = std::move(request);
  send(message, std::move(descriptors));
}

bool KeeperLink::reattach(ProcessId id, OnExit on_exit) {
  const auto found = processes_.find(id);
  if (found == processes_.end()) return false;
  if (auto exit = std::exchange(found->second.early_exit, std::nullopt)) {
    asio::post(channel_.get_executor(),
               [on_exit = std::move(on_exit), exit = std::move(*exit)] { on_exit(exit); });
  } else {
    found->second.on_exit = std::move(on_exit);
  }
  return true;
}

void KeeperLink::on_exit(keeper::Exit& exit) {
  const auto found = processes_.find(ProcessId::of(exit.key()));
  if (found == processes_.end() || std::exchange(found->second.has_exited, true)) return;
  Process& process = found->second;
  if (process.on_gone) {
    release(found->first, std::move(process.on_gone));
  } else if (process.on_exit) {
    std::exchange(process.on_exit, nullptr)(exit);
  } else {
    process.early_exit = std::move(exit);
  }
}

void KeeperLink::stop(ProcessId id, keeper::StopCause cause) {
  keeper::ToKeeper message;
  id.copy_to(message.mutable_stop()->mutable_key());
  message.mutable_stop()->set_cause(cause);
  send(message);
}

void KeeperLink::release(ProcessId id, std::function<void()> on_gone) {
  const auto found = processes_.find(id);
  if (found == processes_.end()) return on_gone();
  if (!found->second.has_exited) {
    found->second = {.on_gone = std::move(on_gone)};
    return stop(id, keeper::STOP_CAUSE_NONE);
  }
  processes_.erase(found);
  keeper::ToKeeper message;
  id.copy_to(message.mutable_release());
  send(message);
  on_gone();
}

bool KeeperLink::is_running(ProcessId id) const {
  const auto found = processes_.find(id);
  return found != processes_.end() && !found->second.has_exited;
}

}  // namespace poold::node
