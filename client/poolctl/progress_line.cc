#include "poolctl/progress_line.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <thread>
#include <utility>

#include "common/text.h"
#include "poolctl/format.h"
#include "poolctl/streams.h"

namespace poold::ctl {
namespace {

constexpr auto kProgressPollInterval = std::chrono::milliseconds(500);

// For the destructor too, so it does without fmt::print, which is allowed to throw.
void put_on_terminal(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

// From one page of the running tasks, so that a large fleet is not listed twice a second.
std::string progress_of(client::Client& daemon, const std::set<std::uint64_t>& ids,
                        const v1::TaskFilter& filter) try {
  v1::ListTasksRequest request;
  request.set_page_size(UINT32_MAX);
  *request.mutable_filter() = filter;
  request.mutable_filter()->clear_states();
  request.mutable_filter()->add_states(v1::TASK_STATE_RUNNING);
  const v1::ListTasksResponse page = daemon.call(request);
  std::string line;
  for (const v1::Task& task : page.tasks()) {
    if (!task.has_progress() || (!ids.empty() && !ids.contains(task.id()))) continue;
    line +=
        fmt::format("{}task {}: {}", line.empty() ? "" : "; ", task.id(), describe_progress(task));
  }
  return line;
} catch (const client::Error&) {  // The wait itself reports what is wrong with the daemon.
  return {};
}

}  // namespace

ProgressLine::ProgressLine(client::Client& daemon, const std::vector<std::uint64_t>& ids,
                           const v1::TaskFilter& filter) {
  if (isatty(STDERR_FILENO) == 0) return;
  std::thread([&daemon, filter, screen = screen_,
               wanted = std::set<std::uint64_t>(ids.begin(), ids.end())] {
    do {
      std::this_thread::sleep_for(kProgressPollInterval);
    } while (screen->draw(progress_of(daemon, wanted, filter)));
  }).detach();
}

ProgressLine::~ProgressLine() {
  const auto lock = hide();
  screen_->is_over = true;
}

std::unique_lock<std::mutex> ProgressLine::hide() {
  std::unique_lock lock(screen_->mutex);
  if (std::exchange(screen_->is_drawn, false)) put_on_terminal("\r\x1b[K");
  return lock;
}

bool ProgressLine::Screen::draw(const std::string& line) {
  const std::lock_guard lock(mutex);
  if (is_over) return false;
  // The space sets it apart from the message of a timeout, which comes without warning.
  if (std::exchange(is_drawn, !line.empty()) || is_drawn) {
    put_on_terminal(fmt::format("\r{}{}\x1b[K", shortened(printable(line), terminal_width() - 2),
                                is_drawn ? " " : ""));
  }
  return true;
}

}  // namespace poold::ctl
