// Races every operation on the engine, with its real store and threads, for the sanitizers to
// watch.

#include "task/engine.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "eventually.h"
#include "scratch_folder.h"
#include "task/admission.h"
#include "task/cancel.h"
#include "task/listing.h"
#include "task/pools.h"
#include "task/recovery.h"
#include "task/refusal.h"
#include "task/room.h"
#include "task/shutdown.h"
#include "task/stats.h"

namespace poold::task {
namespace {

using testing::eventually;

// Only handlers run here, so all that is needed of a keeper is its greeting.
FdPair greeting_channel() {
  FdPair channel = make_socket_pair();
  keeper::ToServer greeting;
  greeting.mutable_welcome()->set_keeper_id(1);
  write_all(channel.theirs.get(), keeper::encode(greeting), "cannot greet");
  return channel;
}

config::Settings settings_in(const std::filesystem::path& folder) {
  config::Settings settings;
  settings.state_dir = folder;
  for (const char* name : {"disk", "memory"}) {
    v1::PoolConfig& pool = settings.pools[name].config;
    pool.set_core(2);
    pool.set_queue(4);
    pool.set_durable(name == std::string("disk"));
  }
  return settings;
}

class EngineRace : public ::testing::TestWithParam<unsigned> {
 protected:
  using Random = std::mt19937;

  static const char* any_pool(Random& random) { return random() % 2 == 0 ? "disk" : "memory"; }

  static v1::TaskSpec any_spec(Random& random, TaskId earlier) {
    v1::TaskSpec spec;
    spec.set_pool(any_pool(random));
    spec.mutable_call()->set_handler(random() % 2 == 0 ? "echo" : "sleep");
    spec.mutable_call()->set_payload(random() % 5 == 0 ? "not a duration" : "200us");
    if (random() % 4 == 0) spec.set_priority(static_cast<int>(random() % 3));
    if (random() % 8 == 0) spec.mutable_delay()->set_nanos(300'000);
    if (random() % 8 == 0) spec.mutable_timeout()->set_nanos(100'000);
    if (random() % 8 == 0) spec.set_request_id(std::to_string(random()));
    if (random() % 4 == 0 && earlier != 0) spec.add_after(earlier);
    spec.set_retries(random() % 2);
    spec.mutable_retry_backoff()->set_nanos(100'000);
    return spec;
  }

  // Returns the ids that were accepted, having seen each end exactly once.
  std::multiset<TaskId> submit_many(Random random) {
    const auto inbox = std::make_shared<Inbox>(Inbox::Interest::kEverything, [] {});
    std::multiset<TaskId> accepted;
    std::multiset<TaskId> ended;
    std::size_t unanswered = 0;
    const auto take_news = [&] {
      const Inbox::News news = inbox->take();
      unanswered -= news.receipts.size();
      for (const Receipt& receipt : news.receipts) {
        if (!receipt.error) accepted.insert(receipt.task.id());
      }
      for (const Snapshot& task : news.ended) ended.insert(task.id());
      return unanswered == 0;
    };
    for (int round = 0; round < 40; ++round) {
      const auto submission = std::make_shared<Submission>();
      submission->caller = caller_;
      submission->inbox = inbox;
      submission->wait_for_room = random() % 2 == 0;
      submission->wait_for_result = true;
      for (; unanswered < 5; ++unanswered)
        submission->specs.Add(any_spec(random, accepted.empty() ? 0 : *accepted.rbegin()));
      submission->prepare(*engine_.setup());
      submission->look_up(engine_);
      submit(*engine_.lock(), submission);
      EXPECT_TRUE(eventually(take_news));
    }
    ++submitters_done_;
    EXPECT_TRUE(eventually([&] { return take_news() && ended.size() >= accepted.size(); }));
    EXPECT_EQ(ended, accepted);
    return accepted;
  }

  void meddle(Random& random) {
    v1::TaskFilter filter;
    filter.add_states(static_cast<v1::TaskState>(1 + random() % 3));
    const std::vector<TaskPtr> victims = select_unfinished(engine_, *caller_, filter);
    list_page(engine_, *caller_, {});

    const auto state = engine_.lock();
    if (!victims.empty()) cancel(*state, {&victims[random() % victims.size()], 1});
    Pool& pool = find_pool(*state, any_pool(random));
    v1::PoolConfig changes;
    changes.set_core(random() % 3);
    changes.set_max(2 + random() % 3);
    changes.set_queue(random() % 4);
    changes.set_policy(static_cast<v1::Policy>(1 + random() % (changes.queue() == 0 ? 3 : 4)));
    changes.mutable_keep_alive()->set_nanos(100'000);
    update_pool(*state, pool, changes);
    set_paused(*state, pool, random() % 4 == 0);
    EXPECT_LE(counts_of(pool).active_count(), 4);
  }

  testing::ScratchFolder scratch_;
  FdPair channel_ = greeting_channel();
  exec::KeeperLink keeper_{std::move(channel_.ours), {}};
  Engine engine_{settings_in(scratch_.path), keeper_, [] {}};
  const std::shared_ptr<const Caller> caller_ = std::make_shared<Caller>(Caller::local_admin());
  std::atomic<int> submitters_done_{0};
};

TEST_P(EngineRace, EveryAcceptedTaskEndsExactlyOnce) {
  begin_serving(*engine_.lock());
  constexpr int kSubmitters = 3;
  Random random(GetParam());
  std::vector<std::future<std::multiset<TaskId>>> submitters;
  submitters.reserve(kSubmitters);
  for (int i = 0; i < kSubmitters; ++i) {
    submitters.push_back(std::async(std::launch::async,
                                    [this, seed = random()] { return submit_many(Random(seed)); }));
  }
  while (submitters_done_ < kSubmitters) meddle(random);
  const std::vector<Pool*> pools = select_pools(*engine_.lock(), *caller_, "");
  shut_down(*engine_.lock(), pools);
  shut_down_now(*engine_.lock(), pools);

  std::set<TaskId> accepted;
  for (auto& submitter : submitters) accepted.merge(submitter.get());
  std::uint64_t ended = 0;
  for (const Pool* pool : pools) {
    EXPECT_TRUE(eventually([&] {
      const auto state = engine_.lock();
      return pool->state == v1::POOL_STATE_TERMINATED;
    }));
    const auto state = engine_.lock();
    EXPECT_EQ(pool->unfinished(), 0);
    ended = std::accumulate(pool->tasks_in.begin(), pool->tasks_in.end(), ended);
  }
  EXPECT_GT(ended, 0);
  EXPECT_EQ(ended, accepted.size());
  const auto state = engine_.lock();
  EXPECT_TRUE(state->durable_tasks.empty());
  EXPECT_TRUE(state->pins.empty());
  EXPECT_EQ(state->unfinished_bytes, 0);
}

INSTANTIATE_TEST_SUITE_P(Seeds, EngineRace, ::testing::Range(0U, 12U));

}  // namespace
}  // namespace poold::task
