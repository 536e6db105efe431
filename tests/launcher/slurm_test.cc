#include "launcher/slurm.h"

#include <gmock/gmock.h>

#include "launcher/program.h"

namespace poold::launcher {
namespace {

using namespace std::chrono_literals;
using slurm::Job;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(SlurmListing, ReadsEachFormOfTime) {
  const std::vector<Job> jobs = slurm::parse_listing(
      "1|RUNNING|0:59|3-00:00:00|None|a\n2|RUNNING|3:04:05|3-00:00:00|None|b\n3|PENDING|2-00:00:01|"
      "3-00:00:00|Resources|c\n"
      "4|RUNNING|UNLIMITED|UNLIMITED|None|d\n5|COMPLETING|INVALID|3-00:00:00|None|e\n6|TIMEOUT|0:"
      "00|3-00:00:00|TimeLimit|f\n");
  ASSERT_EQ(jobs.size(), 6);
  EXPECT_EQ(jobs[0].time_left, 59s);
  EXPECT_EQ(jobs[0].reason, "");
  EXPECT_EQ(jobs[1].time_left, 3h + 4min + 5s);
  EXPECT_EQ(jobs[2].time_left, 48h + 1s);
  EXPECT_EQ(jobs[2].stage, Job::Stage::kPending);
  EXPECT_EQ(jobs[2].reason, "Resources");
  EXPECT_EQ(jobs[3].time_left, std::nullopt);
  EXPECT_EQ(jobs[4].stage, Job::Stage::kEnding);
  EXPECT_EQ(jobs[5].stage, Job::Stage::kEnded);
}

TEST(SlurmListing, TellsAJobOverItsLimitFromOneWithMoreThanAYearLeft) {
  const std::vector<Job> jobs =
      slurm::parse_listing("1|RUNNING|INVALID|1:00|None|a\n2|RUNNING|INVALID|INVALID|None|b\n");
  ASSERT_EQ(jobs.size(), 2);
  EXPECT_EQ(jobs[0].time_left, 0s);
  EXPECT_EQ(jobs[1].time_left, std::nullopt);
}

TEST(SlurmListing, PassesOverTheUsersOtherJobs) {
  const std::vector<Job> jobs = slurm::parse_listing(
      "7_[1-9]|PENDING|1:00|3-00:00:00|None|array\n8|SUSPENDED|1:00|3-00:00:00|None|a|b\nrest of "
      "its name\n");
  ASSERT_EQ(jobs.size(), 1);
  EXPECT_EQ(jobs[0].name, "a|b");
  EXPECT_EQ(jobs[0].stage, Job::Stage::kPending);
}

TEST(SlurmListing, DoesNotTakeAnUnreadableTimeForNoLimit) {
  EXPECT_THAT([] { slurm::parse_listing("1|RUNNING|soon|3-00:00:00|None|a\n"); },
              ThrowsMessage<std::runtime_error>(HasSubstr("soon")));
}

TEST(LauncherProgram, GetsItsInputAndOnlyItsOwnEnvironment) {
  EXPECT_EQ(run_program({{"sh", "-c", "read -r word; echo $word $A $HOME"}, {"A=b"}, "a\n", 1min}),
            "a b\n");
}

TEST(LauncherProgram, SaysWhyItFailedInOnePlainLine) {
  const auto failure_of = [](std::vector<std::string> argv, Duration timeout = 1min) {
    try {
      return "succeeded: " + run_program({std::move(argv), {}, {}, timeout});
    } catch (const std::runtime_error& error) {
      return std::string(error.what());
    }
  };
  EXPECT_EQ(failure_of({"sh", "-c", R"(printf 'one\n\ntwo\n' >&2; exit 3)"}),
            "sh exited with code 3: one; two");
  EXPECT_EQ(failure_of({"sleep", "60"}, 20ms), "sleep did not end within 20ms");
  EXPECT_EQ(failure_of({"no-such-sbatch"}), "cannot run no-such-sbatch: No such file or directory");
}

}  // namespace
}  // namespace poold::launcher
