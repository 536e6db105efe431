#include "keeper/log_sink.h"

#include <poll.h>
#include <pthread.h>
#include <spdlog/details/null_mutex.h>
#include <spdlog/sinks/base_sink.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

namespace poold {
namespace {

class StderrSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  // Never destroyed, as its thread may be stuck in a write when the process exits.
  static const std::shared_ptr<StderrSink>& instance() {
    static const auto& sink = *new std::shared_ptr(std::make_shared<StderrSink>());
    return sink;
  }

  std::uint64_t dropped() const { return dropped_; }

  void drain(std::chrono::milliseconds patience) {
    std::unique_lock lock(queue_mutex_);
    changed_.wait_for(lock, patience, [this] { return lines_.empty(); });
  }

 private:
  static constexpr std::size_t kMostQueuedBytes = 256 << 10;
  static constexpr auto kPatience = std::chrono::milliseconds(20);

  void sink_it_(const spdlog::details::log_msg& message) override {
    std::unique_lock lock(queue_mutex_);
    if (queued_bytes_ > kMostQueuedBytes) {
      ++dropped_;
      return;
    }
    enqueue(message);
    if (!start_thread()) return write_without_thread();
    changed_.notify_all();
    if (is_slow_) return;
    is_slow_ =
        !changed_.wait_for(lock, kPatience, [this] { return lines_.empty(); }) && !lines_.empty();
  }

  void flush_() override {}

  void enqueue(const spdlog::details::log_msg& message) {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    queued_bytes_ += lines_.emplace_back(line.data(), line.size()).size();
  }

  void dequeue() {
    queued_bytes_ -= lines_.front().size();
    lines_.pop_front();
  }

  bool start_thread() {
    try {
      if (!has_thread_) std::thread([this] { write_for_ever(); }).detach();
      return has_thread_ = true;
    } catch (const std::system_error&) {
      return false;
    }
  }

  // For when no thread can be made, which is just when the log is needed.
  void write_without_thread() {
    for (pollfd stream{STDERR_FILENO, POLLOUT, 0}; !lines_.empty() && poll(&stream, 1, 0) > 0;) {
      if (!write_line(lines_.front())) ++dropped_;
      dequeue();
    }
  }

  void write_for_ever() {
    pthread_setname_np(pthread_self(), "log");
    std::uint64_t reported = 0;
    for (std::unique_lock lock(queue_mutex_);;) {
      changed_.wait(lock, [this] { return !lines_.empty(); });
      const std::string& line = lines_.front();  // Adding to a deque moves nothing.
      lock.unlock();
      const bool is_written = write_line(line);
      lock.lock();
      dequeue();
      if (!is_written) ++dropped_;
      if (!lines_.empty()) continue;
      if (is_written && dropped_ > reported) {
        const std::string text = fmt::format("{} log lines were dropped", dropped_ - reported);
        reported = dropped_;
        enqueue({"", spdlog::level::warn, text});
        continue;
      }
      is_slow_ = false;
      changed_.notify_all();
    }
  }

  static bool write_line(std::string_view line) {
    while (!line.empty()) {
      const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
      if (written < 0 && errno != EINTR && errno != EAGAIN) return false;
      if (pollfd stream{STDERR_FILENO, POLLOUT, 0}; written < 0) poll(&stream, 1, -1);
      line.remove_prefix(std::max<ssize_t>(written, 0));
    }
    return true;
  }

  std::atomic<std::uint64_t> dropped_ = 0;

  std::mutex queue_mutex_;  // Guards the rest, and the formatter.
  std::condition_variable changed_;
  std::deque<std::string> lines_;  // The first is being written.
  std::size_t queued_bytes_ = 0;
  bool has_thread_ = false;
  bool is_slow_ = false;  // Nobody waits for a line until the queue has been emptied.
};

}  // namespace

spdlog::sink_ptr stderr_sink() { return StderrSink::instance(); }

std::uint64_t dropped_log_lines() { return StderrSink::instance()->dropped(); }

void flush_log() { StderrSink::instance()->drain(std::chrono::seconds(1)); }

}  // namespace poold
