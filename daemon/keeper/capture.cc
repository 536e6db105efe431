#include "keeper/capture.h"

#include <fcntl.h>
#include <poll.h>

namespace poold::keeper {
namespace {

// Output of a command that runs this long goes to a file, to survive the loss of the keeper.
constexpr auto kPersistDelay = std::chrono::seconds(1);
// What is in a file is synced this long after, to survive a power cut.
constexpr auto kSyncDelay = std::chrono::seconds(2);
// With more syncs waiting than this, the output of ended commands is left to Linux.
constexpr std::size_t kMostSyncs = 1000;
constexpr std::size_t kMostPendingBytes = 256 << 10;
// More than a pipe holds. A process that escaped the kill could otherwise keep a drain going.
constexpr ssize_t kMostDrainedBytes = 1 << 20;

}  // namespace

void Capture::Pipe::close() {
  watched.reset();
  unwatched = Fd();
  is_paused = false;
  counted_as_high = {};
}

Capture::Capture(Context& context, ProcessId id, std::uint64_t limit,
                 std::function<void(const std::string&)> on_failure)
    : context_(context),
      id_(id),
      on_failure_(std::move(on_failure)),
      writer_(output::folder_of(context.state_dir, id.task, id.attempt), limit),
      persist_timer_(context.io),
      sync_timer_(context.io) {}

std::array<Fd, 2> Capture::open_pipes() {
  std::array<Fd, 2> writing_ends;
  for (std::size_t i = 0; i < pipes_.size(); ++i) {
    std::array<int, 2> ends{};
    check(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
    pipes_[i].unwatched = Fd(ends[0]);
    writing_ends[i] = Fd(ends[1]);
  }
  return writing_ends;
}

void Capture::watch() {
  for (Pipe& pipe : pipes_) {
    if (!pipe.unwatched) continue;
    if (pipe.unwatched.get() >= kManyDescriptors) move_to_high_descriptor(pipe);
    asio::error_code error;
    pipe.watched.emplace(context_.io).assign(pipe.unwatched.get(), error);
    if (error) {
      pipe.close();
      return on_failure_("cannot watch the output: " + error.message());
    }
    pipe.unwatched.release();
    pipe.watched->native_non_blocking(true, error);
    await(pipe);
  }
}

void Capture::move_to_high_descriptor(Pipe& pipe) {
  Fd moved(fcntl(pipe.unwatched.get(), F_DUPFD_CLOEXEC, kFirstHighDescriptor));
  if (!moved) return;
  pipe.unwatched = std::move(moved);
  std::size_t& count = ++context_.high_descriptors;
  pipe.counted_as_high = Cleanup([&count] { --count; });
}

void Capture::await(Pipe& pipe) {
  pipe.is_paused = pending_.size() >= kMostPendingBytes;
  if (pipe.is_paused) return;
  pipe.watched->async_wait(asio::posix::descriptor_base::wait_read,
                           [self = shared_from_this(), &pipe](const asio::error_code& closed) {
                             if (closed || !pipe.watched) return;
                             self->collect(pipe) == 0 ? pipe.close() : self->await(pipe);
                           });
}

ssize_t Capture::collect(Pipe& pipe) {
  static std::array<char, 65536> buffer;
  const ssize_t size = read(pipe.fd(), buffer.data(), buffer.size());
  if (size <= 0 || has_failed_) return size;
  if (!std::exchange(has_output_, true) && !is_finished_) {
    persist_timer_.expires_after(kPersistDelay);
    persist_timer_.async_wait([self = shared_from_this()](const asio::error_code& cancelled) {
      if (cancelled || self->is_finished_) return;
      self->must_persist_ = true;
      self->write_pending();
    });
  }
  const std::string_view data(buffer.data(), size);
  if (!is_writing_ && writer_.stays_in_memory(data.size())) {
    writer_.append(pipe.stream, data);
    answer_peek();
  } else {
    output::append_frame(pending_, pipe.stream, data);
    write_pending();
  }
  return size;
}

// One poll() is all that a silent command costs.
void Capture::drain() {
  std::array<pollfd, 2> polled{{{pipes_[0].fd(), POLLIN, 0}, {pipes_[1].fd(), POLLIN, 0}}};
  if (polled[0].fd < 0 && polled[1].fd < 0) return;
  poll(polled.data(), polled.size(), 0);
  for (std::size_t i = 0; i < pipes_.size(); ++i) {
    Pipe& pipe = pipes_[i];
    if (polled[i].revents == 0) continue;
    ssize_t size = 0;
    if ((polled[i].revents & POLLIN) != 0) {
      if (pipe.unwatched) fcntl(pipe.fd(), F_SETFL, O_NONBLOCK);
      for (ssize_t left = kMostDrainedBytes; left > 0 && (size = collect(pipe)) > 0;) left -= size;
    }
    if (size == 0) pipe.close();
  }
}

bool Capture::has_reached_end() {
  if (pending_.size() < kMostPendingBytes) drain();
  return pipes_[0].fd() < 0 && pipes_[1].fd() < 0;
}

void Capture::write_pending() {
  if (is_writing_ || has_failed_ || (pending_.empty() && !must_persist_)) return;
  is_writing_ = true;
  const auto failure = std::make_shared<std::string>();
  context_.writing.run(
      [&writer = writer_, failure, frames = std::exchange(pending_, {}),
       persists = std::exchange(must_persist_, false)] {
        try {
          if (persists) writer.persist();
          output::for_each_frame(frames, [&](output::Stream stream, std::string_view data) {
            writer.append(stream, data);
          });
        } catch (const std::system_error& error) {
          *failure = error.what();
        }
      },
      [self = shared_from_this(), failure] { self->on_written(*failure); });
}

void Capture::on_written(const std::string& failure) {
  is_writing_ = false;
  written_size_ = writer_.size();
  if (!failure.empty()) {
    has_failed_ = true;
    pending_.clear();
    on_failure_(failure);
  }
  answer_peek();
  sync_soon();
  write_pending();
  for (Pipe& pipe : pipes_) {
    if (pipe.is_paused) await(pipe);
  }
  if (!is_writing_ && on_finished_) std::exchange(on_finished_, nullptr)(writer_);
}

void Capture::sync_soon() {
  if (synced_size_ == written_size_ || std::exchange(is_syncing_, true)) return;
  sync_timer_.expires_after(kSyncDelay);
  sync_timer_.async_wait([this, self = shared_from_this()](const asio::error_code&) {
    Background& syncing = context_.syncing;
    if (is_finished_ && syncing.backlog() > kMostSyncs) return;
    syncing.run(
        [folder = output::folder_of(context_.state_dir, id_.task, id_.attempt),
         from = std::exchange(synced_size_, written_size_)] { output::Writer::sync(folder, from); },
        [self] {
          self->is_syncing_ = false;
          self->sync_soon();
        });
  });
}

void Capture::peek(const Peek& request) {
  const std::uint64_t size =
      request.has_larger_than() ? std::min(request.larger_than(), UINT64_MAX - 1) + 1 : 0;
  peek_wants_size_ = std::min(size, peek_wants_size_.value_or(size));
  if (!is_writing_) answer_peek();
}

void Capture::answer_peek() {
  if (!peek_wants_size_ || writer_.size() < *peek_wants_size_) return;
  peek_wants_size_.reset();
  ToServer message;
  id_.copy_to(message.mutable_output()->mutable_key());
  message.mutable_output()->set_size(writer_.size());
  message.mutable_output()->set_small_log(writer_.small_log());
  context_.tell_server(message);
}

void Capture::finish(std::function<void(const output::Writer&)> done) {
  is_finished_ = true;
  persist_timer_.cancel();
  drain();
  for (Pipe& pipe : pipes_) pipe.close();
  if (!is_writing_) return done(writer_);
  on_finished_ = std::move(done);
}

void Capture::release() {
  if (written_size_ == 0) return;
  is_writing_ = true;
  context_.writing.run([self = shared_from_this()] { self->writer_.finish(); });
}

}  // namespace poold::keeper
