#include "node/warm_worker.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>

#include "node/launch.h"

namespace poold::node {
namespace {

constexpr auto kRead = asio::posix::descriptor_base::wait_read;
constexpr auto kWrite = asio::posix::descriptor_base::wait_write;

constexpr std::size_t kPipeSize = 65536;
// A dying process closes its descriptors a moment before the keeper learns how it ended.
constexpr auto kPatienceForExit = std::chrono::seconds(1);
constexpr std::uint64_t kLargestGreeting = 4096;
// Each report takes the engine's lock, and nobody reads faster than this.
constexpr auto kProgressInterval = std::chrono::milliseconds(100);

}  // namespace

WarmWorker::WarmWorker(asio::io_context& io, KeeperLink& keeper, Devices& devices, Events events)
    : keeper_(keeper),
      devices_(devices),
      id_(next_worker_id()),
      events_(std::move(events)),
      channel_(io),
      output_(io),
      deadline_(io),
      progress_pause_(io),
      largest_result_(kLargestGreeting) {}

template <class Object, class Wait>
void WarmWorker::when(Object& object, Wait wait, void (WarmWorker::*action)()) {
  object.async_wait(wait, [self = shared_from_this(), action](const asio::error_code& closed) {
    if (!closed && !self->is_dismissed_) (*self.*action)();
  });
}

void WarmWorker::start(keeper::Spawn request, Duration start_timeout) {
  FdPair channel = make_socket_pair();
  FdPair output = make_pipe();
  channel_.assign(channel.ours.release());
  channel_.non_blocking(true);
  output_.assign(output.ours.release());
  std::vector<Fd> theirs;
  theirs.push_back(std::move(channel.theirs));
  theirs.push_back(std::move(output.theirs));
  id_.copy_to(request.mutable_key());
  keeper_.spawn(
      std::move(request),
      [self = shared_from_this()](const keeper::Exit& exit) { self->on_exit(exit); },
      std::move(theirs));
  when(channel_, kRead, &WarmWorker::on_readable);
  when(output_, kRead, &WarmWorker::on_output);
  lose_after(start_timeout, "it was not ready within its start_timeout");
}

void WarmWorker::call(model::AttemptId attempt, std::string_view payload,
                      std::uint64_t largest_result) {
  task_ = attempt.task;
  largest_result_ = largest_result;
  request_ = encode_call(version_, attempt.task, attempt.number, payload);
  sent_ = 0;
  send_rest();
}

// If the worker has gone, the reading side is about to say so.
void WarmWorker::send_rest() {
  const ssize_t sent =
      send(channel_.native_handle(), &request_[sent_], request_.size() - sent_, MSG_NOSIGNAL);
  if (sent < 0 && errno != EAGAIN) return;
  sent_ += std::max<ssize_t>(sent, 0);
  if (sent_ < request_.size()) return when(channel_, kWrite, &WarmWorker::send_rest);
  std::string().swap(request_);
}

void WarmWorker::on_readable() {
  receive();
  if (is_dismissed_) return;
  if (!is_closed_) return when(channel_, kRead, &WarmWorker::on_readable);
  if (!is_terminating_) lose_after(kPatienceForExit, "it closed its channel");
}

bool WarmWorker::receive() {
  std::array<char, kPipeSize> bytes;
  const ssize_t size = read(channel_.native_handle(), bytes.data(), bytes.size());
  if (size < 0 && errno == EAGAIN) return false;
  if (size <= 0) {
    // Linux resets the connection if a socket is closed with bytes that it has not read.
    left_bytes_unread_ |= size < 0 && errno == ECONNRESET;
    is_closed_ = true;
    return false;
  }
  if (is_terminating_) return true;
  received_.append(bytes.data(), size);
  try {
    take_frames();
  } catch (const WorkerProtocolError& error) {
    std::string().swap(request_);  // It has spoken, so the failure is this call's.
    lose(error.what());
  }
  return !is_dismissed_;
}

void WarmWorker::take_frames() {
  std::string_view rest = received_;
  while (!is_dismissed_) {
    std::optional<WorkerFrame> frame = take_frame(rest, version_, largest_result_);
    if (!frame) break;
    version_ == 0 ? on_greeting(*frame) : on_frame(std::move(*frame));
  }
  if (rest.size() < received_.size()) received_ = std::string(rest);
}

void WarmWorker::on_greeting(const WorkerFrame& frame) {
  if (frame.kind != WorkerFrame::kReady || frame.id == 0 || frame.id > kNewestWorkerProtocol) {
    throw WorkerProtocolError("its first frame was not R with protocol version 1 or 2");
  }
  version_ = frame.id;
  deadline_.cancel();
  events_.ready();
}

void WarmWorker::on_frame(WorkerFrame frame) {
  const bool is_for_call = frame.kind != WorkerFrame::kReady && frame.id == task_ && task_ != 0;
  if (frame.kind == WorkerFrame::kProgress) {
    // Another thread of the worker may report just after the answer, which must not fail the next
    // call.
    if (!is_for_call) return;
    progress_ = decode_progress(frame.body);
    return pass_progress_on();
  }
  if (!is_for_call) throw WorkerProtocolError("it answered with a frame that is not for this task");
  if (!request_.empty()) throw WorkerProtocolError("it answered before it had read the call");
  if (frame.kind == WorkerFrame::kDetails) {
    if (details_) throw WorkerProtocolError("it sent details twice");
    details_ = std::move(frame.body);
    return;
  }
  WorkerAnswer answer =
      decode_answer(std::move(frame), std::exchange(details_, std::nullopt).value_or(""));
  copy_output();  // What it printed before it answered belongs to this call.
  task_ = 0;
  progress_.reset();
  if (!is_dismissed_) events_.answered(std::move(answer));
}

void WarmWorker::pass_progress_on() {
  if (!progress_ || is_progress_paused_) return;
  is_progress_paused_ = true;
  progress_pause_.expires_after(kProgressInterval);
  progress_pause_.async_wait([self = shared_from_this()](const asio::error_code& /*cancelled*/) {
    self->is_progress_paused_ = false;
    if (!self->is_dismissed_) self->pass_progress_on();
  });
  events_.progressed(*std::exchange(progress_, std::nullopt));
}

void WarmWorker::on_output() {
  if (copy_output() && !is_dismissed_) when(output_, kRead, &WarmWorker::on_output);
}

// False at the end of the output. One read empties the pipe.
bool WarmWorker::copy_output() {
  std::array<char, kPipeSize> bytes;
  const ssize_t size = read(output_.native_handle(), bytes.data(), bytes.size());
  if (size > 0) events_.printed({bytes.data(), static_cast<std::size_t>(size)});
  return size != 0;
}

void WarmWorker::terminate() {
  if (std::exchange(is_terminating_, true)) return;
  deadline_.cancel();
  keeper_.stop(id_, keeper::STOP_CAUSE_NONE);
}

// It may have answered just before it ended.
void WarmWorker::on_exit(const keeper::Exit& exit) {
  // Bounded, because a child that escaped the kill could write for ever.
  constexpr int kMostReads = 16;
  for (int reads = 0; reads < kMostReads && !is_closed_ && receive();) ++reads;
  // Such a child can also hold the channel open, with the call still in it.
  int unsent = 0;
  if (!is_dismissed_) ioctl(channel_.native_handle(), SIOCOUTQ, &unsent);
  left_bytes_unread_ |= unsent > 0;
  lose(describe(exit));
}

void WarmWorker::lose_after(Duration delay, std::string why) {
  deadline_.expires_after(delay);
  deadline_.async_wait(
      [self = shared_from_this(), why = std::move(why)](const asio::error_code& cancelled) {
        if (!cancelled) self->lose(why);
      });
}

void WarmWorker::lose(const std::string& why) {
  if (!is_dismissed_) copy_output();
  if (is_dismissed_) return;
  dismiss();
  events_.lost(why, /*never_read=*/!request_.empty() || left_bytes_unread_);
}

void WarmWorker::dismiss() {
  if (std::exchange(is_dismissed_, true)) return;
  asio::error_code ignored;
  channel_.close(ignored);
  output_.close(ignored);
  deadline_.cancel();
  devices_.note_leaving(id_);
  keeper_.release(id_, [&devices = devices_, id = id_] { devices.release(id); });
}

}  // namespace poold::node
