#include "exec/warm_worker.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>

#include "exec/process_terms.h"

namespace poold::exec {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kPipeSize = 65536;
// A child that escaped the worker's kill can hold the channel open after the worker has died.
constexpr int kLookAtExitEveryMs = 250;

// Holds the server's pid, so that it differs from those of an earlier server's dying workers.
keeper::ProcessId next_worker_id() {
  static std::atomic<std::uint64_t> last{static_cast<std::uint64_t>(getpid()) << 32};
  return {0, ++last};
}

bool same_variables(const v1::Environment& a, const v1::Environment& b) {
  const auto is_in_b = [&](const auto& variable) {
    const auto found = b.variables().find(variable.first);
    return found != b.variables().end() && found->second == variable.second;
  };
  return a.variables_size() == b.variables_size() &&
         std::all_of(a.variables().begin(), a.variables().end(), is_in_b);
}

}  // namespace

WarmWorker::WarmWorker(KeeperLink& keeper, const config::HandlerSettings& handler,
                       const PoolProfile& pool, const config::Settings& settings)
    : keeper_(keeper),
      id_(next_worker_id()),
      profile_(pool),
      start_deadline_(Clock::now() + handler.start_timeout),
      interrupted_(check(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd")) {
  keeper::Spawn request = spawn_request(pool, settings, handler.env);
  id_.copy_to(request.mutable_key());
  for (const std::string& word : handler.worker) request.add_argv(word);
  request.set_cwd(handler.cwd);

  FdPair channel = make_socket_pair();
  FdPair output = make_pipe();
  fcntl(channel.ours.get(), F_SETFL, O_NONBLOCK);
  channel_ = std::move(channel.ours);
  output_ = std::move(output.ours);
  child_ = keeper.spawn(std::move(request), std::array{channel.theirs.get(), output.theirs.get()});
}

bool WarmWorker::suits(const PoolProfile& pool) const {
  pollfd channel{channel_.get(), POLLIN, 0};
  return pool.user == profile_.user && same_variables(pool.config.env(), profile_.config.env()) &&
         (!ready_ || (received_.empty() && poll(&channel, 1, 0) == 0));
}

bool WarmWorker::await_ready(const Assignment& assignment, output::Writer& log) {
  if (ready_) return true;
  const std::optional<WorkerFrame> frame = exchange({}, assignment, log, start_deadline_);
  if (!frame) return false;
  if (frame->kind != WorkerFrame::kReady || frame->id != kWorkerProtocolVersion) {
    throw WorkerProtocolError("its first frame was not R with protocol version 1");
  }
  return ready_ = true;
}

std::optional<WorkerFrame> WarmWorker::call(const Assignment& assignment, output::Writer& log) {
  ++calls_;
  std::optional<WorkerFrame> frame =
      exchange(encode_call(assignment.task, assignment.spec.call().payload()), assignment, log,
               std::nullopt);
  if (frame && (frame->kind == WorkerFrame::kReady || frame->id != assignment.task)) {
    throw WorkerProtocolError("it answered with a frame that is not for this task");
  }
  return frame;
}

std::optional<WorkerFrame> WarmWorker::exchange(std::string_view request,
                                                const Assignment& assignment, output::Writer& log,
                                                std::optional<Clock::time_point> deadline) {
  const std::stop_token stop = assignment.interruption.token();
  const std::stop_callback on_stop(stop, [this] { eventfd_write(interrupted_.get(), 1); });
  for (;;) {
    if (auto frame = take_frame(received_, assignment.settings.limits.max_payload_bytes)) {
      if (!request.empty()) throw WorkerProtocolError("it answered before it had read the call");
      return frame;
    }
    if (stop.stop_requested()) return std::nullopt;
    if (!request.empty()) {
      const ssize_t sent = send(channel_.get(), request.data(), request.size(), MSG_NOSIGNAL);
      request.remove_prefix(std::max<ssize_t>(sent, 0));
    }

    const auto events = static_cast<short>(request.empty() ? POLLIN : POLLIN | POLLOUT);
    std::array<pollfd, 3> watched{
        {{channel_.get(), events, 0}, {output_.get(), POLLIN, 0}, {interrupted_.get(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), kLookAtExitEveryMs);
    if (watched[1].revents != 0) copy_output(log);
    if (eventfd_t count = 0; watched[2].revents != 0) eventfd_read(interrupted_.get(), &count);
    if ((watched[0].revents & ~POLLOUT) != 0) {
      receive(log);
    } else if (child_.exit.wait_for(0s) == std::future_status::ready) {
      throw std::runtime_error(describe(child_.exit.get()));
    } else if (deadline && Clock::now() > *deadline) {
      throw std::runtime_error("it was not ready within its start_timeout");
    }
  }
}

void WarmWorker::receive(output::Writer& log) {
  std::array<char, kPipeSize> bytes;
  const ssize_t size = read(channel_.get(), bytes.data(), bytes.size());
  if (size > 0) received_.append(bytes.data(), size);
  if (size > 0 || (size < 0 && errno == EAGAIN)) return;
  // A dying process closes its descriptors a moment before the keeper learns how it ended.
  const bool exited = child_.exit.wait_for(1s) == std::future_status::ready;
  copy_output(log);
  throw std::runtime_error(exited ? describe(child_.exit.get()) : "it closed its channel");
}

void WarmWorker::copy_output(output::Writer& log) {
  std::array<char, kPipeSize> bytes;
  const ssize_t size = read(output_.get(), bytes.data(), bytes.size());
  if (size == 0) output_ = Fd();
  if (size > 0) log.append(output::Stream::kStderr, {bytes.data(), static_cast<std::size_t>(size)});
}

void WarmWorker::stop(output::Writer& log) {
  keeper_.stop(id_, keeper::STOP_CAUSE_NONE);
  child_.exit.wait();
  copy_output(log);
}

}  // namespace poold::exec
