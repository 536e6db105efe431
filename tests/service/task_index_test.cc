#include "service/task_index.h"

#include <gmock/gmock.h>

#include <random>

#include "api/values.h"
#include "model/filter.h"

namespace poold::service {
namespace {

using model::TaskId;

class TaskIndexTest : public ::testing::Test {
 protected:
  struct Stored {
    model::Spec spec;
    model::WallTime time;
  };

  void store(TaskId id, const std::string& name, const std::string& owner = "",
             const std::string& handler = "echo") {
    v1::TaskSpec message;
    message.set_name(name);
    message.mutable_call()->set_handler(handler);
    const Stored& task =
        tasks.insert_or_assign(id, Stored{model::Spec::pack(message, {.name = owner}), time_of(id)})
            .first->second;
    const TaskIndex::Entry entry{{id, v1::TASK_STATE_QUEUED, &task.spec, task.time}};
    index.add({&entry, 1});
  }

  void store(TaskId id, v1::TaskState state, v1::TaskSpec message, std::string_view reason = "") {
    message.mutable_call()->set_handler("echo");
    const Stored& task =
        tasks.insert_or_assign(id, Stored{model::Spec::pack(message, {}), time_of(id)})
            .first->second;
    const TaskIndex::Entry entry{{id, state, &task.spec, task.time, reason},
                                 state == v1::TASK_STATE_QUEUED};
    index.add({&entry, 1});
  }

  // The sizes of the buckets by reason, and the ids that would have to be read.
  using Counted = std::pair<std::vector<std::uint64_t>, std::vector<TaskId>>;
  Counted counted(const v1::TaskFilter& filter, TaskId lowest, TaskId highest,
                  const std::vector<TaskId>& leave_out = {}) const {
    Buckets buckets({v1::GROUP_KEY_REASON});
    Counted result;
    result.second =
        index.count({filter, model::Caller::local_admin()}, lowest, highest, leave_out, buckets);
    for (const Bucket& bucket : buckets.take()) result.first.push_back(bucket.count);
    return result;
  }

  static model::WallTime time_of(TaskId id) { return static_cast<model::WallTime>(id); }

  // The stored tasks that the index does not pass over.
  std::set<TaskId> offered(const v1::TaskFilter& filter, bool falling) const {
    const store::Skip skip = index.skip_for({filter, model::Caller::local_admin()}, falling);
    std::set<TaskId> ids;
    const TaskId last = tasks.rbegin()->first;
    for (TaskId id = skip(falling ? last : 1); id != 0 && id <= last;
         id = skip(falling ? id - 1 : id + 1)) {
      if (tasks.contains(id)) ids.insert(id);
    }
    return ids;
  }

  std::string random_text(std::string_view letters, std::size_t longest) {
    std::string text(random() % longest + 1, ' ');
    for (char& letter : text) letter = letters[random() % letters.size()];
    return text;
  }

  std::mt19937 random{1};
  std::map<TaskId, Stored> tasks;
  TaskIndex index;
};

TEST_F(TaskIndexTest, NeverPassesOverAMatch) {
  for (TaskId id = 1; tasks.size() < 600; id += 1 + random() % (random() % 2 == 0 ? 3 : 600)) {
    store(id, random() % 4 == 0 ? "" : random_text("aab*[]\\", 6), random_text("xy", 1),
          random_text("xy", 1));
  }
  index.loaded_down_to(0);
  std::size_t matches = 0;
  for (int round = 0; round < 200; ++round) {
    v1::TaskFilter filter;
    filter.set_name(random_text("aab**?[]\\!", 6));
    if (random() % 3 == 0) filter.set_owner(random_text("xy", 1));
    if (random() % 3 == 0) filter.set_handler(random_text("xy", 1));
    if (random() % 3 == 0) set_time(filter.mutable_since(), Duration(random() % 90'000));
    if (random() % 3 == 0) set_time(filter.mutable_until(), Duration(random() % 90'000));
    const std::set<TaskId> ids = offered(filter, round % 2 == 0);
    model::Filter plain(filter, model::Caller::local_admin());
    for (const auto& [id, task] : tasks) {
      if (!plain.matches({id, v1::TASK_STATE_QUEUED, &task.spec, task.time})) continue;
      ++matches;
      ASSERT_TRUE(ids.contains(id)) << id << " for " << filter.ShortDebugString();
    }
  }
  EXPECT_GT(matches, 1000);
}

TEST_F(TaskIndexTest, OffersLittleElse) {
  for (TaskId id = 1; id <= 5000; ++id) {
    store(id, "job-" + std::to_string(id), id == 77 ? "rare" : "", id == 4000 ? "rare" : "echo");
  }
  index.loaded_down_to(0);
  v1::TaskFilter owned, handled, named, recent;
  owned.set_owner("rare");
  handled.set_handler("rare");
  named.set_name("job-1234");
  set_time(recent.mutable_since(), Duration(time_of(4990)));
  for (const bool falling : {false, true}) {
    EXPECT_THAT(offered(owned, falling), ::testing::ElementsAre(77));
    EXPECT_THAT(offered(handled, falling), ::testing::ElementsAre(4000));
    EXPECT_LT(offered(named, falling).size(), 100);
    EXPECT_LE(offered(recent, falling).size(), 256);
  }
  index.remove(std::array{store::Expired{77}});
  EXPECT_THAT(offered(owned, false), ::testing::IsEmpty());
}

TEST_F(TaskIndexTest, OffersAllThatItHasNotLoaded) {
  for (const TaskId id : {3, 300, 600, 900}) store(id, "", id == 900 ? "rare" : "");
  v1::TaskFilter filter;
  filter.set_owner("rare");
  EXPECT_EQ(offered(filter, true).size(), 4);
  index.loaded_down_to(301);
  for (const bool falling : {false, true}) {
    EXPECT_THAT(offered(filter, falling), ::testing::ElementsAre(3, 300, 900));
  }
}

TEST_F(TaskIndexTest, FindsAReasonAndDependentsAmongManyOthers) {
  for (TaskId id = 2; id <= 3000; ++id) {
    v1::TaskSpec spec;
    spec.add_after_end(id == 2500 ? 7 : id - 1);
    store(id, v1::TASK_STATE_QUEUED, spec);
    if (id < 2000) store(id, v1::TASK_STATE_FAILED, spec, id == 77 ? "rare" : "common");
    if (id == 2001) store(id, v1::TASK_STATE_WAITING, spec);
  }
  index.loaded_down_to(0);
  v1::TaskFilter rare, dependents;
  rare.set_reason("rare");
  dependents.set_depends_on(7);
  for (const bool falling : {false, true}) {
    EXPECT_THAT(offered(rare, falling), ::testing::ElementsAre(77, 2001));
    EXPECT_THAT(offered(dependents, falling), ::testing::IsSupersetOf({8, 2500}));
    EXPECT_LT(offered(dependents, falling).size(), 200);
  }
}

TEST_F(TaskIndexTest, CountsEndedTasksAndNamesTheRest) {
  index.loaded_down_to(0);
  for (TaskId id = 1000; id >= 1; --id) {
    store(id, id == 500 ? v1::TASK_STATE_QUEUED : v1::TASK_STATE_FAILED, {},
          id % 10 == 0 ? "a" : "b");
  }
  EXPECT_EQ(counted({}, 1, 1000), Counted({99, 900}, {500}));
  EXPECT_EQ(counted({}, 251, 520, {500, 300}), Counted({25, 243}, {}));
  index.remove(std::array{store::Expired{10}});
  index.doubt(std::array{store::Expired{20}});
  v1::TaskFilter early;
  set_time(early.mutable_until(), Duration(time_of(41)));
  EXPECT_EQ(counted(early, 1, 1000), Counted({2, 36}, {20}));
}

TEST_F(TaskIndexTest, CannotTellOfLabelsThatItHadNoRoomFor) {
  index.loaded_down_to(0);
  for (TaskId id = 1; id <= 100; ++id) {
    v1::TaskSpec spec;
    (*spec.mutable_labels())["batch"] = "b";
    (*spec.mutable_labels())["item"] = std::to_string(id);
    store(id, v1::TASK_STATE_SUCCEEDED, spec);
  }
  v1::TaskFilter batch, item;
  (*batch.mutable_labels())["batch"] = "b";
  (*item.mutable_labels())["item"] = "99";
  EXPECT_EQ(counted(batch, 1, 100), Counted({100}, {}));
  EXPECT_EQ(counted(item, 98, 100), Counted({}, {100, 99, 98}));
}

TEST_F(TaskIndexTest, TheLoadBringsBackNothingThatHasEndedOrGoneSince) {
  index.loaded_down_to(10);
  store(1, v1::TASK_STATE_FAILED, {});
  index.remove(std::array{store::Expired{2}});
  store(2, v1::TASK_STATE_FAILED, {});
  store(1, v1::TASK_STATE_QUEUED, {});
  index.loaded_down_to(0);
  EXPECT_EQ(counted({}, 1, 10), Counted({1}, {}));
}

}  // namespace
}  // namespace poold::service
