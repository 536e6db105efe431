#include "fleet/downloads.h"

#include <spdlog/spdlog.h>

namespace poold::fleet {
namespace {

// So that a little output does not wait behind a lot.
constexpr std::size_t kMostDownloadsAtOnce = 4;
constexpr Duration kPauseAfterFailure = std::chrono::seconds(1);
// After this many failures of the node's, the rest counts as not kept. The server's own store is
// waited for as long as it takes.
constexpr int kMostFailedReads = 3;

}  // namespace

// Between Downloads::store() and on_stored(), only a helper thread touches it.
struct Downloads::Download {
  model::Outcome& outcome() { return std::get<model::report::Ended>(end.report).outcome; }

  void store() {
    if (!is_open) copy.resume();
    is_open = true;
    if (!excerpt.frames.empty()) is_cut_short = !copy.append(excerpt.start, excerpt.frames);
    offset = std::max(excerpt.end, copy.end());
    excerpt = {};
    is_whole = is_cut_short || offset >= outcome().output_size;
    if (is_whole) outcome().output_file_bytes = copy.finish();
  }

  model::AttemptId id;
  model::RemoteReport end;
  output::Copy copy;
  Excerpt excerpt;  // To be stored.
  std::uint64_t offset = 0;
  bool is_open = false;
  bool is_cut_short = false;
  bool is_whole = false;
  int failed_reads = 0;
  std::string store_failure;
  bool has_logged_store_failure = false;
};

Downloads::Downloads(Executor& executor, std::string node, std::shared_ptr<RemoteReads> reads,
                     std::function<void()> wake)
    : executor_(executor),
      node_(std::move(node)),
      reads_(std::move(reads)),
      wake_(std::move(wake)) {}

void Downloads::add(model::RemoteReport end, std::uint64_t output_limit,
                    std::shared_ptr<output::Segments> target) {
  const auto& ended = std::get<model::report::Ended>(end.report);
  const model::AttemptId id{ended.task, end.attempt};
  if (!unfinished_.insert(id).second) return;
  // An attempt whose start was never stored can run again under the same id.
  output::Copy copy(std::move(target), output_limit,
                    fmt::format("{} {}", node_, ended.outcome.run_time.count()));
  waiting_.push_back(std::make_shared<Download>(Download{id, std::move(end), std::move(copy)}));
  begin_some();
}

void Downloads::take_finished(std::vector<model::RemoteReport>& ends) {
  std::ranges::move(finished_, std::back_inserter(ends));
  finished_.clear();
}

void Downloads::begin_some() {
  while (!waiting_.empty() && unfinished_.size() - waiting_.size() < kMostDownloadsAtOnce) {
    store(waiting_.front());
    waiting_.pop_front();
  }
}

void Downloads::store(const DownloadPtr& download) {
  executor_.offload(
      [download] {
        try {
          download->store();
        } catch (const std::runtime_error& error) {
          download->store_failure = error.what();
        }
      },
      later(&Downloads::on_stored, download));
}

void Downloads::on_stored(const DownloadPtr& download) {
  const std::string failure = std::exchange(download->store_failure, {});
  if (failure.empty()) return download->is_whole ? finish(download) : ask(download);
  if (!std::exchange(download->has_logged_store_failure, true)) {
    spdlog::error("the end of task {} waits on its node, as its output cannot be stored: {}",
                  download->id.task, failure);
  }
  executor_.after(kPauseAfterFailure, later(&Downloads::store, download));
}

void Downloads::ask(const DownloadPtr& download) {
  wire::Read read;
  set_id(read.mutable_attempt(), download->id);
  read.set_offset(download->offset);
  open_reads_[download->id] =
      reads_->ask(std::move(read), [this, download](std::optional<Excerpt> excerpt) {
        if (excerpt) on_answer(download, std::move(*excerpt));
      });
}

void Downloads::on_answer(const DownloadPtr& download, Excerpt excerpt) {
  if (excerpt.failure.empty() && excerpt.size != download->outcome().output_size) {
    excerpt.failure = "its size has changed";
  }
  if (excerpt.failure.empty()) {
    download->excerpt = std::move(excerpt);
  } else if (++download->failed_reads < kMostFailedReads) {
    return executor_.after(kPauseAfterFailure, later(&Downloads::ask, download));
  } else {
    spdlog::warn("cannot get all the output of task {} from its node: {}", download->id.task,
                 excerpt.failure);
    download->is_cut_short = true;
  }
  store(download);
}

void Downloads::finish(const DownloadPtr& download) {
  unfinished_.erase(download->id);
  open_reads_.erase(download->id);
  finished_.push_back(std::move(download->end));
  wake_();
  begin_some();
}

Executor::Action Downloads::later(void (Downloads::*step)(const DownloadPtr&),
                                  DownloadPtr download) {
  return [weak = weak_from_this(), step, download = std::move(download)] {
    if (const auto self = weak.lock()) (*self.*step)(download);
  };
}

}  // namespace poold::fleet
