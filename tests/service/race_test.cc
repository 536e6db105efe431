// Races every operation on the service, with its real store, node and threads, for the sanitizers
// to watch.

#include <gtest/gtest.h>
#include <spdlog/spdlog.h>

#include <future>
#include <random>
#include <set>

#include "eventually.h"
#include "keeper/channel.h"
#include "node/local_node.h"
#include "scratch_folder.h"
#include "service/service.h"
#include "store/sqlite_store.h"

namespace poold::service {
namespace {

using testing::eventually;
using Random = std::mt19937;

// Made before any thread, as in the daemon. ThreadSanitizer cannot see how spdlog's own library
// guards a first use.
[[maybe_unused]] const spdlog::logger* const kLogger = spdlog::default_logger_raw();

// Only built-in handlers run here, so all that is needed of a keeper is its greeting.
FdPair greeting_channel() {
  FdPair channel = make_socket_pair();
  keeper::ToServer greeting;
  greeting.mutable_welcome()->set_keeper_id(1);
  write_all(channel.theirs.get(), keeper::encode(greeting), "cannot greet");
  return channel;
}

keeper::Hello hello_from(const std::filesystem::path& folder) {
  keeper::Hello hello;
  hello.set_state_dir(folder);
  return hello;
}

config::Settings settings_in(const std::filesystem::path& folder) {
  config::Settings settings;
  settings.state_dir = folder;
  for (const std::string name : {"disk", "memory"}) {
    v1::PoolConfig& pool = settings.pools[name].config;
    pool.set_core(2);
    pool.set_queue(4);
    pool.set_durable(name == "disk");
  }
  return settings;
}

const char* any_pool(Random& random) { return random() % 2 == 0 ? "disk" : "memory"; }

v1::TaskSpec any_spec(Random& random, TaskId earlier) {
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

class ServiceRace : public ::testing::TestWithParam<unsigned> {
 protected:
  // Returns the ids that were accepted, having seen each end exactly once.
  std::multiset<TaskId> submit_many(Random random) {
    const auto mailbox = std::make_shared<Mailbox>(Mailbox::Interest::kEverything, [] {});
    Submissions& submissions = service_.submissions();
    std::multiset<TaskId> accepted;
    std::multiset<TaskId> ended;
    std::size_t unanswered = 0;
    const auto take_news = [&] {
      Mailbox::News news;
      service_.tasks().take_news(*mailbox, SIZE_MAX, news);
      unanswered -= news.receipts.size();
      for (const engine::Receipt& receipt : news.receipts) {
        if (!receipt.error) accepted.insert(receipt.id);
      }
      for (const Snapshot& task : news.ended) ended.insert(task.id());
      return unanswered == 0;
    };
    for (int round = 0; round < 40; ++round) {
      const auto submission = std::make_shared<Submission>();
      submission->mailbox = mailbox;
      submission->wait_for_room = random() % 2 == 0;
      submission->wait_for_result = true;
      for (; unanswered < 5; ++unanswered) {
        v1::TaskSpec spec = any_spec(random, accepted.empty() ? 0 : *accepted.rbegin());
        submissions.add(*submission, caller_, *service_.settings(), spec);
      }
      if (!submissions.try_submit(submission)) {
        submissions.look_up(*submission, caller_);
        submissions.submit(submission);
      }
      EXPECT_TRUE(eventually(take_news));
    }
    ++submitters_done_;
    EXPECT_TRUE(eventually([&] { return take_news() && ended.size() >= accepted.size(); }));
    EXPECT_EQ(ended, accepted);
    return accepted;
  }

  void meddle(Random& random) {
    v1::ListTasksRequest listing;
    listing.mutable_filter()->add_states(static_cast<v1::TaskState>(1 + random() % 3));
    const v1::ListTasksResponse page = service_.tasks().list(caller_, listing);
    v1::CancelTasksRequest cancel;
    if (!page.tasks().empty()) cancel.add_ids(page.tasks(random() % page.tasks_size()).id());
    if (random() % 20 == 0) *cancel.mutable_filter() = listing.filter();
    if (cancel.has_filter() || !cancel.ids().empty()) service_.tasks().cancel(caller_, cancel, {});

    const std::string pool = any_pool(random);
    v1::PoolConfig changes;
    changes.set_core(random() % 3);
    changes.set_max(2 + random() % 3);
    changes.set_queue(random() % 4);
    changes.set_policy(static_cast<v1::Policy>(1 + random() % (changes.queue() == 0 ? 3 : 4)));
    changes.set_start_ahead(random() % 3);
    changes.mutable_keep_alive()->set_nanos(100'000);
    service_.pools().update(caller_, pool, changes);
    EXPECT_LE(service_.pools().set_paused(caller_, pool, random() % 4 == 0).stats().active_count(),
              4);
  }

  testing::ScratchFolder scratch_;
  FdPair channel_ = greeting_channel();
  const std::unique_ptr<node::LocalNode> node_ =
      node::LocalNode::connect(std::move(channel_.ours), hello_from(scratch_.path));
  const std::unique_ptr<store::Store> store_ = store::open_sqlite(scratch_.path);
  Service service_{settings_in(scratch_.path), *store_, *node_, [] {}};
  const Caller caller_ = Caller::local_admin();
  std::atomic<int> submitters_done_{0};
};

TEST_P(ServiceRace, EveryAcceptedTaskEndsExactlyOnce) {
  service_.begin_serving();
  constexpr int kSubmitters = 3;
  Random random(GetParam());
  std::vector<std::future<std::multiset<TaskId>>> submitters;
  submitters.reserve(kSubmitters);
  for (int i = 0; i < kSubmitters; ++i) {
    submitters.push_back(std::async(std::launch::async,
                                    [this, seed = random()] { return submit_many(Random(seed)); }));
  }
  while (submitters_done_ < kSubmitters) meddle(random);
  service_.pools().shut_down(caller_, "", /*exit=*/false);
  service_.pools().shut_down_now(caller_, "", /*exit=*/false, {});

  std::set<TaskId> accepted;
  for (auto& submitter : submitters) accepted.merge(submitter.get());
  const auto mailbox = std::make_shared<Mailbox>(Mailbox::Interest::kEverything, [] {});
  EXPECT_TRUE(eventually([&] { return service_.pools().have_terminated(caller_, "", mailbox); }));
  std::uint64_t ended = 0;
  for (const v1::Pool& pool : service_.pools().describe(caller_, "")) {
    const v1::PoolStats& stats = pool.stats();
    ended += stats.succeeded_count() + stats.failed_count() + stats.timed_out_count() +
             stats.cancelled_count() + stats.discarded_count() + stats.interrupted_count();
  }
  EXPECT_GT(ended, 0);
  EXPECT_EQ(ended, accepted.size());
  EXPECT_EQ(service_.status().unfinished(), 0);
}

INSTANTIATE_TEST_SUITE_P(Seeds, ServiceRace, ::testing::Range(0U, 12U));

}  // namespace
}  // namespace poold::service
