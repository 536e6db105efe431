#pragma once

#include <future>
#include <map>

#include "common/mutex.h"
#include "node/crew.h"

namespace poold::node {

// The crews of every pool and handler. For the node's thread, except where it says otherwise.
class Crews {
 public:
  // Sets the context's `on_start_decided` itself.
  explicit Crews(Crew::Context context);

  void configure(const model::ProfilePtr& pool);
  void prestart(const std::string& pool, std::size_t count);
  void shrink(const std::string& pool, std::size_t count);

  void start(const model::Assignment& assignment);
  void stop(model::AttemptId id, model::StopCause cause);
  bool peek(model::AttemptId id, std::optional<std::uint64_t> larger_than);

  // Fulfils the promise once no worker is starting.
  void when_settled(std::shared_ptr<std::promise<void>> promise);
  // For any thread.
  std::vector<WorkerTrouble> troubles() const;

 private:
  struct PoolCrews {
    model::ProfilePtr profile;
    std::map<std::string, Crew> by_handler;
  };

  Crew& crew_for(const model::ProfilePtr& pool, const std::string& handler);
  void review();

  Crew::Context context_;
  std::map<std::string, PoolCrews> pools_;
  std::vector<std::shared_ptr<std::promise<void>>> awaiting_settlement_;

  mutable Mutex mutex_;
  std::vector<WorkerTrouble> troubles_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace poold::node
