#pragma once

#include <deque>
#include <set>

#include "fleet/executor.h"
#include "fleet/remote_reads.h"
#include "output/copy.h"

namespace poold::fleet {

// Holds back the ends that one node has reported until their output is stored.
// It lasts as long as the node's stream. After a new connection, a download resumes from what has
// been stored. For the loop's thread.
class Downloads : public std::enable_shared_from_this<Downloads> {
 public:
  // `wake` is called when there are ends to take.
  Downloads(Executor& executor, std::string node, std::shared_ptr<RemoteReads> reads,
            std::function<void()> wake);

  // For an Ended of an attempt that the node was given. Ignores one that it has already.
  void add(model::RemoteReport end, std::uint64_t output_limit,
           std::shared_ptr<output::Segments> target);
  bool has(model::AttemptId id) const { return unfinished_.contains(id); }
  void take_finished(std::vector<model::RemoteReport>& ends);

 private:
  struct Download;
  using DownloadPtr = std::shared_ptr<Download>;

  void begin_some();
  void store(const DownloadPtr& download);
  void on_stored(const DownloadPtr& download);
  void ask(const DownloadPtr& download);
  void on_answer(const DownloadPtr& download, Excerpt excerpt);
  void finish(const DownloadPtr& download);
  // The step is left out if this object is gone by then.
  Executor::Action later(void (Downloads::*step)(const DownloadPtr&), DownloadPtr download);

  Executor& executor_;
  const std::string node_;
  const std::shared_ptr<RemoteReads> reads_;
  const std::function<void()> wake_;
  std::set<model::AttemptId> unfinished_;
  std::deque<DownloadPtr> waiting_;
  std::map<model::AttemptId, Cleanup> open_reads_;
  std::vector<model::RemoteReport> finished_;
};

}  // namespace poold::fleet
