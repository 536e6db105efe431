#pragma once

#include "model/histogram.h"
#include "poold/v1/pool_service.pb.h"
#include "service/tasks.h"

namespace poold::engine {
struct Pool;
struct State;
}  // namespace poold::engine

namespace poold::service {

// A pool as the metrics show it.
struct PoolFigures {
  v1::Pool pool;
  model::Histogram queue_wait;
  model::Histogram run_time;
};

// Administering pools. Thread-safe, and only prestart() blocks. Functions that can refuse throw a
// Refusal, and then have changed nothing. Where a name may be empty, that means all that the caller
// may see.
class Pools {
 public:
  Pools(Driver& driver, store::Store& store, node::Node& node)
      : driver_(driver), store_(store), node_(node) {}

  std::vector<v1::Pool> describe(const Caller& caller, const std::string& name);
  std::vector<PoolFigures> figures();

  v1::Pool create(const Caller& caller, const std::string& name, const v1::PoolConfig& changes);
  v1::Pool update(const Caller& caller, const std::string& name, const v1::PoolConfig& changes);
  v1::Pool set_paused(const Caller& caller, const std::string& name, bool paused);
  // Waits a little for the warm workers, to say why they cannot start.
  v1::PrestartPoolResponse prestart(const Caller& caller, const std::string& name);
  void remove(const Caller& caller, const std::string& name);

  // With `exit`, the daemon ends once every pool has terminated.
  void shut_down(const Caller& caller, const std::string& name, bool exit);
  // `wake` is called when the sweep is done.
  SweepPtr shut_down_now(const Caller& caller, const std::string& name, bool exit,
                         std::function<void()> wake);
  // If not, the mailbox is woken when a pool terminates.
  bool have_terminated(const Caller& caller, const std::string& name, const MailboxPtr& mailbox);

 private:
  v1::Pool view_of(const engine::State& state, const engine::Pool& pool,
                   const Caller& caller) const;
  v1::Pool describe_one(const Caller& caller, const std::string& name);

  Driver& driver_;
  store::Store& store_;
  node::Node& node_;
};

// How long a reload or a prestart waits to learn whether new warm workers start.
inline constexpr Duration kPatienceWithWorkers = std::chrono::seconds(5);

}  // namespace poold::service
