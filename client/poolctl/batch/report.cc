#include "poolctl/batch/report.h"

#include <fmt/format.h>
#include <unistd.h>

#include "api/values.h"
#include "common/text.h"
#include "poolctl/format.h"
#include "poolctl/session.h"
#include "poolctl/streams.h"

namespace poold::ctl {
namespace {

constexpr std::size_t kMostNamedFailures = 100;
constexpr std::size_t kBarWidth = 20;

}  // namespace

void BatchReport::set_total(std::uint64_t items) {
  const std::lock_guard lock(mutex_);
  total_ = items;
}

void BatchReport::accepted(std::uint64_t id, bool is_awaited) {
  const std::lock_guard lock(mutex_);
  ++submitted_;
  highest_id_ = std::max(highest_id_, id);
  if (is_awaited) {
    awaited_.insert(id);
  } else {
    ++done_;
  }
}

void BatchReport::ended(const client::Batch::Item& item, bool is_halted) {
  const std::lock_guard lock(mutex_);
  const v1::TaskState state = item.result.state();
  awaited_.erase(item.id);
  ++states_[state];
  ++done_;
  if (item.result.leftovers_killed()) ++with_leftovers_;
  if (state == v1::TASK_STATE_SUCCEEDED || (is_halted && state == v1::TASK_STATE_CANCELLED)) return;
  add_failure(
      item.note,
      state == v1::TASK_STATE_UNSPECIFIED
          ? fmt::format("task {} was lost in a restart, as its pool is not durable", item.id)
          : fmt::format("task {} {}", item.result.id(), describe_end(state, item.result.reason())));
}

void BatchReport::refused(const std::string& note, const std::string& why) {
  const std::lock_guard lock(mutex_);
  ++refused_;
  ++done_;
  // A mistake in the options is refused for every item, and is named only once.
  if (std::exchange(last_refusal_, why) == why) {
    ++failures_;
  } else {
    add_failure(note, "not submitted: " + why);
  }
}

void BatchReport::add_failure(const std::string& note, const std::string& why) {
  if (++failures_ <= kMostNamedFailures) named_failures_.push_back(printable(note + ": " + why));
}

void BatchReport::catch_up(client::Client& daemon) {
  const std::lock_guard lock(mutex_);
  v1::ListTasksRequest request;
  (*request.mutable_filter()->mutable_labels())["batch"] = name_;
  request.set_newest_first(true);
  request.set_page_size(UINT32_MAX);
  const std::uint64_t lowest = awaited_.empty() ? highest_id_ + 1 : *awaited_.begin();
  daemon.list(request, [&](const v1::Task& task) {
    if (task.retry_of() != 0) return true;
    if (task.id() > highest_id_) ++submitted_;
    if (task.id() > highest_id_ || awaited_.contains(task.id())) ++states_[task.state()];
    return task.id() > lowest;
  });
}

void BatchReport::draw_progress() {
  const std::lock_guard lock(mutex_);
  if (is_over_) return;
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
  const double rate = static_cast<double>(done_) / elapsed.count();
  std::string line = fmt::format("{} done", done_);
  if (total_ > 0) {
    line = fmt::format("[{:<{}}] {}/{}",
                       std::string(std::min(done_, total_) * kBarWidth / total_, '#'), kBarWidth,
                       done_, total_);
  }
  line += fmt::format("  {:.1f}/s  {} failed", rate, failures_);
  if (total_ > done_ && done_ > 0) {
    const std::chrono::duration<double> left(static_cast<double>(total_ - done_) / rate);
    line +=
        fmt::format("  {} left", format_duration(std::chrono::ceil<std::chrono::seconds>(left)));
  }
  fmt::print(stderr, "\r{}\x1b[K", shortened(line, terminal_width() - 1));
  is_drawn_ = true;
}

std::unique_lock<std::mutex> BatchReport::hide_progress() {
  std::unique_lock lock(mutex_);
  if (std::exchange(is_drawn_, false)) fmt::print(stderr, "\r\x1b[K");
  return lock;
}

void BatchReport::print_summary() {
  const auto lock = hide_progress();
  is_over_ = true;
  std::fflush(stdout);
  for (const std::string& failure : named_failures_) fmt::print(stderr, "{}\n", failure);
  if (failures_ > named_failures_.size())
    fmt::print(stderr, "... and {} more\n", failures_ - named_failures_.size());

  std::string line = fmt::format("{} submitted in {}", count_of(submitted_, "task"),
                                 format_duration(std::chrono::steady_clock::now() - start_));
  for (const auto& [state, count] : states_) {
    line += fmt::format(", {} {}", count,
                        state == v1::TASK_STATE_UNSPECIFIED ? "lost" : word_for(state));
  }
  if (refused_ > 0) line += fmt::format("; {} not submitted", refused_);
  fmt::print(stderr, "{}\n", line);
  if (with_leftovers_ > 0) {
    fmt::print(stderr, "{} had {}\n", count_of(with_leftovers_, "task"), kLeftoversKilled);
  }
  if (submitted_ > 0)
    fmt::print(stderr, "list, wait, cancel or retry them with --label {}\n", printable(label()));
}

bool BatchReport::has_failures() {
  const std::lock_guard lock(mutex_);
  return failures_ > 0;
}

std::uint64_t BatchReport::submitted() {
  const std::lock_guard lock(mutex_);
  return submitted_;
}

}  // namespace poold::ctl
