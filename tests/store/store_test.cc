// What every Store must do. An implementation joins by instantiating AnyStore.

#include <gmock/gmock.h>

#include <atomic>
#include <random>
#include <thread>

#include "any_store.h"
#include "changes.h"
#include "store/records.pb.h"

namespace poold::store::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;

TEST_P(AnyStore, KeepsATaskAndItsChanges) {
  const TaskChange task = queued({.id = 7, .owner = UINT64_MAX, .payload_bytes = 100'000});
  commit(*store, {.tasks = {task}});
  TaskChange started = moved_to(v1::TASK_STATE_RUNNING, {7});
  started.row.progress = std::string("a\0b", 3);
  commit(*store, {.tasks = {started}});
  reopen();
  const TaskRow row = store->task(7).value_or(TaskRow{});
  EXPECT_EQ(std::tie(row.id, row.state, row.owner, row.submit_time, row.spec, row.progress),
            std::tie(task.row.id, started.row.state, task.row.owner, task.row.submit_time,
                     task.row.spec, started.row.progress));
  EXPECT_FALSE(store->task(8));
}

TEST_P(AnyStore, RefusesACommitWhole) {
  commit(*store, {.tasks = {queued({50})}});
  Changes changes{.records = {{{RecordKind::kPool, "p"}, "x"}}, .next_id = 900};
  for (TaskId id = 1; id <= 64; ++id) {
    changes.tasks.push_back(succeeded({.id = id, .request_id = std::to_string(id)}));
  }
  const CommitResult result = store->commit(changes);
  EXPECT_EQ(result.outcome, Outcome::kRefused);
  EXPECT_NE(result.reason, "");
  EXPECT_THAT(all_ids(*store), ElementsAre(50));
  EXPECT_THAT(store->records(RecordKind::kPool), IsEmpty());
  EXPECT_EQ(store->next_id(), 51);
  EXPECT_EQ(store->task_for_request(0, "1"), 0);
  EXPECT_EQ(store->ended_counts("default"), StateCounts{});
}

TEST_P(AnyStore, AProbeLeavesNothingBehind) {
  commit(*store, {});
  commit(*store, {});
  EXPECT_THAT(all_ids(*store), IsEmpty());
  EXPECT_EQ(store->next_id(), 1);
}

TEST_P(AnyStore, KeepsRecordsByKind) {
  using enum RecordKind;
  commit(*store, {.records = {{{kPool, "a"}, "1"}, {{kPool, "b"}, "2"}, {{kToken, "a"}, ""}}});
  commit(*store, {.records = {{{kPool, "a"}, std::nullopt}, {{kPool, "b"}, "3"}}});
  reopen();
  EXPECT_THAT(store->records(kPool), ElementsAre(Pair("b", "3")));
  EXPECT_THAT(store->records(kToken), ElementsAre(Pair("a", "")));
}

TEST_P(AnyStore, NeverGivesAnIdOutTwice) {
  commit(*store, {.tasks = {succeeded({5})}, .next_id = 100});
  EXPECT_EQ(store->next_id(), 100);
  commit(*store, {.next_id = 2});
  EXPECT_EQ(store->next_id(), 6);
  prune(*store, kKeepNone);
  reopen();
  EXPECT_EQ(store->next_id(), 6);
}

TEST_P(AnyStore, FindsRetriesAndCancellations) {
  commit_each(*store, 1, 5, [](TaskId id) {
    TaskChange task = queued({id});
    task.retry_of = id > 3 ? 1 : 0;
    return task;
  });
  commit_each(*store, 2, 3, [](TaskId id) {
    TaskChange task = moved_to(v1::TASK_STATE_CANCELLED, {id});
    task.cancelled_by = 1;
    return task;
  });
  EXPECT_EQ(store->latest_retry_of(1), 5);
  EXPECT_EQ(store->latest_retry_of(2), 0);
  EXPECT_THAT(store->cancelled_by(1), ElementsAre(2, 3));
  EXPECT_THAT(store->cancelled_by(2), IsEmpty());
}

TEST_P(AnyStore, KnowsRequestIdsByOwnerUntilTheyArePruned) {
  commit(*store, {.tasks = {succeeded({.id = 1, .owner = UINT64_MAX, .request_id = "r"}),
                            queued({.id = 2, .request_id = "r"})}});
  for (int opening = 0; opening < 2; ++opening, reopen()) {
    EXPECT_TRUE(store->may_have_request(UINT64_MAX, "r"));
    EXPECT_EQ(store->task_for_request(UINT64_MAX, "r"), 1);
    EXPECT_EQ(store->task_for_request(0, "r"), 2);
    EXPECT_EQ(store->task_for_request(3, "r"), 0);
  }
  prune(*store, kKeepNone);
  EXPECT_EQ(store->task_for_request(UINT64_MAX, "r"), 0);
  EXPECT_FALSE(store->may_have_request(UINT64_MAX, "r"));
  EXPECT_TRUE(store->may_have_request(0, "r"));
}

TEST_P(AnyStore, CountsTheEndedTasksThatItHolds) {
  commit(*store, {.tasks = {succeeded({1}), queued({2}), succeeded({3, "other"}), queued({4})}});
  commit(*store, {.tasks = {moved_to(v1::TASK_STATE_FAILED, {2})}});
  StateCounts expected{};
  expected[v1::TASK_STATE_SUCCEEDED] = expected[v1::TASK_STATE_FAILED] = 1;
  EXPECT_EQ(store->ended_counts("default"), expected);
  reopen();
  EXPECT_EQ(store->ended_counts("default"), expected);
  prune(*store, {0, 2, UINT64_MAX});
  expected[v1::TASK_STATE_SUCCEEDED] = 0;
  EXPECT_EQ(store->ended_counts("default"), expected);
  EXPECT_EQ(store->ended_counts("other")[v1::TASK_STATE_SUCCEEDED], 1);
  EXPECT_EQ(store->ended_counts("unknown"), StateCounts{});
}

TEST_P(AnyStore, LoadsUnfinishedTasksInPages) {
  std::vector<TaskId> expected;
  commit_each(*store, 1, 12'000, [&](TaskId id) {
    const auto state = static_cast<v1::TaskState>(1 + id % (id < 6000 ? 3 : 9));
    if (state <= v1::TASK_STATE_RUNNING) expected.push_back(id);
    return in_state(
        queued({.id = id, .pool = id % 5 ? "a" : "b", .payload_bytes = id <= 10 ? 1U << 20 : 0}),
        state);
  });
  EXPECT_LT(store->unfinished(0).size(), 10);
  EXPECT_LT(store->unfinished(10).size(), 5000);
  std::vector<TaskId> found = {0};
  for (std::vector<TaskRow> page; !(page = store->unfinished(found.back())).empty();) {
    for (const TaskRow& row : page) found.push_back(row.id);
  }
  found.erase(found.begin());
  EXPECT_EQ(found, expected);
}

bool matches(const v1::TaskFilter& filter, const NewTask& task, v1::TaskState state) {
  const auto has_label = [&](const auto& label) {
    return task.labels.contains(label.first) && task.labels.at(label.first) == label.second;
  };
  return (filter.pool().empty() || filter.pool() == task.pool) &&
         (filter.states().empty() || std::ranges::count(filter.states(), state) > 0) &&
         std::all_of(filter.labels().begin(), filter.labels().end(), has_label);
}

TEST_P(AnyStore, FindsExactlyTheTasksThatMatchAFilter) {
  constexpr TaskId kTasks = 3000;
  std::mt19937 random(1);
  const auto any_of = [&](unsigned count) { return std::to_string(random() % count); };
  const auto any_state = [&] { return static_cast<v1::TaskState>(1 + random() % 9); };
  std::vector<std::pair<NewTask, v1::TaskState>> tasks;
  commit_each(*store, 1, kTasks, [&](TaskId id) {
    NewTask task{.id = id, .pool = any_of(3), .labels = {{"half", any_of(2)}, {"all", ""}}};
    if (id % 3 == 0) task.labels["rare"] = any_of(50);
    return in_state(queued(task), tasks.emplace_back(task, any_state()).second);
  });
  for (int round = 0; round < 300; ++round) {
    v1::TaskFilter filter;
    if (random() % 2) filter.set_pool(any_of(4));
    for (auto count = random() % 3; count > 0; --count) filter.add_states(any_state());
    if (random() % 2) (*filter.mutable_labels())["half"] = any_of(2);
    if (random() % 2) (*filter.mutable_labels())["all"] = "";
    if (random() % 4 == 0) (*filter.mutable_labels())["rare"] = any_of(50);
    const Range range{.after = std::array<TaskId, 3>{0, random() % kTasks, UINT64_MAX}[round % 3],
                      .falling = random() % 2 == 0,
                      .limit = random() % 2 ? random() % 20 : kTasks};
    std::vector<TaskId> expected;
    for (const auto& [task, state] : tasks) {
      const bool is_in_range =
          range.after == 0 || (range.falling ? task.id < range.after : task.id > range.after);
      if (is_in_range && matches(filter, task, state)) expected.push_back(task.id);
    }
    range.cut(expected);
    ASSERT_EQ(store->candidates(filter, range), expected) << "in round " << round;
  }
}

TEST_P(AnyStore, FindsAnEditedTaskOnlyAsItIsNow) {
  commit(
      *store,
      {.tasks = {queued({.id = 1, .request_id = "r", .labels = {{"k", "old"}, {"same", "1"}}})}});
  TaskChange edited = queued(
      {.id = 1, .pool = "other", .request_id = "r", .labels = {{"k", "new"}, {"same", "1"}}});
  edited.is_new = false;
  edited.is_edited = true;
  commit(*store, {.tasks = {edited}});
  const auto find = [&](const std::string& pool, const std::string& key, const std::string& value) {
    v1::TaskFilter filter;
    filter.set_pool(pool);
    (*filter.mutable_labels())[key] = value;
    return store->candidates(filter, {.limit = 10});
  };
  EXPECT_THAT(find("other", "k", "new"), ElementsAre(1));
  EXPECT_THAT(find("", "same", "1"), ElementsAre(1));
  EXPECT_THAT(find("default", "same", "1"), ElementsAre());
  EXPECT_THAT(find("", "k", "old"), ElementsAre());
  EXPECT_EQ(store->task(1)->spec, edited.row.spec);
  EXPECT_EQ(store->task_for_request(0, "r"), 1);

  commit(*store, {.tasks = {in_state(edited, v1::TASK_STATE_CANCELLED)}});
  EXPECT_EQ(store->ended_counts("other")[v1::TASK_STATE_CANCELLED], 1);
  prune(*store, kKeepNone);
  EXPECT_THAT(find("", "k", "new"), ElementsAre());
}

TEST_P(AnyStore, FindsALongLabel) {
  std::mt19937 random(1);
  std::string text;
  while (text.size() < 100'000) text += std::to_string(random());
  commit(*store, {.tasks = {queued({.id = 1, .labels = {{"k", text + "a"}}}),
                            queued({.id = 2, .labels = {{"k", text + "b"}}})}});
  v1::TaskFilter filter;
  (*filter.mutable_labels())["k"] = text + "b";
  EXPECT_THAT(store->candidates(filter, {.limit = 10}), ElementsAre(2));
}

TEST_P(AnyStore, ExpiresATaskThatEndedBeforeTheClockWentBack) {
  commit_each(*store, 10, 12, [](TaskId id) { return succeeded({id}); });
  prune(*store, {0, 2, UINT64_MAX});
  commit(*store, {.tasks = {succeeded({3})}});
  EXPECT_THAT(ids_of(store->expired(kKeepNone, never_in_use)), ElementsAre(3, 11, 12));
}

TEST_P(AnyStore, ExpiresTheOldestBeyondEachBound) {
  commit(*store, {.tasks = {queued({1})}});
  commit_each(*store, 2, 6, [](TaskId id) { return succeeded({id}); });
  const std::uint64_t bytes = succeeded({2}).bytes;
  const auto due = [&](Bounds bounds) { return ids_of(store->expired(bounds, never_in_use)); };
  for (int opening = 0; opening < 2; ++opening, reopen()) {
    EXPECT_THAT(due(kKeepAll), IsEmpty());
    EXPECT_THAT(due({4, UINT64_MAX, UINT64_MAX}), ElementsAre(2, 3));
    EXPECT_THAT(due({0, 4, UINT64_MAX}), ElementsAre(2));
    EXPECT_THAT(due({0, UINT64_MAX, 2 * bytes}), ElementsAre(2, 3, 4));
  }
  const auto spared = store->expired({0, 3, UINT64_MAX}, [](TaskId id) { return id == 2; });
  EXPECT_THAT(ids_of(spared), ElementsAre(3));
}

TEST_P(AnyStore, SaysWhichExpiredTasksHaveFiles) {
  commit_each(*store, 1, 2, [](TaskId id) {
    stored::Progress progress;
    progress.add_attempts()->set_output_file_bytes(id - 1);
    progress.add_attempts();
    TaskChange task = succeeded({id});
    task.row.progress = progress.SerializeAsString();
    return task;
  });
  const std::vector<Expired> slice = store->expired(kKeepNone, never_in_use);
  ASSERT_EQ(slice.size(), 2);
  EXPECT_EQ(slice[0].attempts_with_files, 0);
  EXPECT_EQ(slice[1].attempts_with_files, 2);
}

TEST_P(AnyStore, PrunesInSlicesAndLeavesNoLabels) {
  commit_each(*store, 1, 5000, [](TaskId id) {
    return succeeded({.id = id, .labels = {{"k", "v"}}, .payload_bytes = id <= 12 ? 1U << 20 : 0});
  });
  EXPECT_LE(store->expired(kKeepNone, never_in_use).size(), 8);
  prune(*store, {13, UINT64_MAX, UINT64_MAX});
  const std::vector<Expired> slice = store->expired(kKeepNone, never_in_use);
  EXPECT_LE(slice.size(), 2000);
  store->erase(slice);
  store->erase(slice);  // The second time there is nothing to count.
  prune(*store, {0, 1, UINT64_MAX});
  v1::TaskFilter labelled;
  (*labelled.mutable_labels())["k"] = "v";
  EXPECT_THAT(store->candidates(labelled, {.limit = 10}), ElementsAre(5000));
}

TEST_P(AnyStore, ReadersSeeEachTaskOnceWhileItChanges) {
  constexpr TaskId kTasks = 1500;
  commit_each(*store, 1, kTasks, [](TaskId id) { return queued({id}); });
  v1::TaskFilter filter;
  filter.set_pool("default");
  std::atomic<bool> is_over = false;
  std::vector<std::jthread> readers(6);
  for (std::jthread& reader : readers) {
    reader = std::jthread([&] {
      do {
        ASSERT_EQ(store->candidates(filter, {.limit = SIZE_MAX}).size(), kTasks);
      } while (!is_over);
    });
  }
  for (int round = 0; round < 12; ++round) {
    const auto state = static_cast<v1::TaskState>(1 + round % 3);
    commit_each(*store, 1, kTasks, [&](TaskId id) { return moved_to(state, {id}); });
    store->shrink();
  }
  is_over = true;
}

}  // namespace
}  // namespace poold::store::test
