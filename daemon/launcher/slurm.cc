#include "launcher/slurm.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "launcher/program.h"

namespace poold::launcher::slurm {
namespace {

using namespace std::chrono_literals;

// Slurm's commands give up on a silent controller sooner, and say more.
constexpr Duration kCommandTimeout = 2min;

// A job inherits what sbatch gets, so the server's secrets must stay out. So must the SQUEUE_
// variables, which would hide jobs.
constexpr std::array<std::string_view, 8> kPassedVariables{
    "PATH=", "HOME=", "USER=", "LOGNAME=", "LANG=", "LD_LIBRARY_PATH=", "SLURM_CONF", "SBATCH_"};

// These stand for options that a launcher's `args` may not have either.
constexpr std::array<std::string_view, 3> kWithheldVariables{
    "SBATCH_ARRAY_INX=", "SBATCH_CLUSTERS=", "SBATCH_WAIT="};

constexpr std::array<std::string_view, 9> kFinalStates{"BOOT_FAIL",     "CANCELLED", "COMPLETED",
                                                       "DEADLINE",      "FAILED",    "NODE_FAIL",
                                                       "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"};

std::string run_command(std::vector<std::string> argv, std::string input = {}) {
  Invocation invocation{std::move(argv), {}, std::move(input), kCommandTimeout};
  for (char** next = environ; *next != nullptr; ++next) {
    const std::string_view variable = *next;
    const auto is_its_start = [&](std::string_view start) { return variable.starts_with(start); };
    if (std::ranges::any_of(kPassedVariables, is_its_start) &&
        std::ranges::none_of(kWithheldVariables, is_its_start)) {
      invocation.environment.emplace_back(variable);
    }
  }
  return run_program(std::move(invocation));
}

bool is_job_id(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, &absl::ascii_isdigit);
}

// Whatever else a job is doing, such as being suspended, it still holds its place.
Job::Stage stage_of(std::string_view state) {
  if (state == "RUNNING") return Job::Stage::kRunning;
  if (state == "COMPLETING" || state == "STAGE_OUT") return Job::Stage::kEnding;
  return std::ranges::count(kFinalStates, state) > 0 ? Job::Stage::kEnded : Job::Stage::kPending;
}

// [DAYS-][HOURS:]MINUTES:SECONDS, or a word. squeue prints INVALID for a time below zero, as for a
// job that is over its limit, and also for one above a year.
std::optional<Duration> parse_time_left(const std::string& text, const std::string& limit) {
  if (text == "UNLIMITED" || text == "NOT_SET") return {};
  if (text == "INVALID") return limit == "INVALID" ? std::nullopt : std::optional(Duration::zero());
  constexpr std::array<Duration, 4> kUnits{1s, 1min, 1h, 24h};
  constexpr std::uint64_t kLargestPart = 36500;
  const std::vector<std::string> parts = absl::StrSplit(text, absl::ByAnyChar("-:"));
  if (parts.size() < 2 || parts.size() > kUnits.size()) throw std::invalid_argument("not a time");
  Duration time{};
  for (std::size_t place = 0; place < parts.size(); ++place) {
    time += kUnits[place] *
            static_cast<std::int64_t>(parse_number(parts[parts.size() - 1 - place], kLargestPart));
  }
  return time;
}

}  // namespace

std::string submit(const std::string& name, const std::vector<std::string>& args,
                   std::string script) {
  // Of two options that disagree, sbatch takes the later. So `args` may choose the output.
  std::vector<std::string> argv{"sbatch", "--output=/dev/null"};
  argv.insert(argv.end(), args.begin(), args.end());
  argv.insert(argv.end(), {"--parsable", "--no-requeue", "--job-name=" + name});
  const std::string answer = last_words(run_command(std::move(argv), std::move(script)), 1);
  std::string id = answer.substr(0, answer.find(';'));
  if (is_job_id(id)) return id;
  throw std::runtime_error(fmt::format("sbatch printed '{}', and not a job's id", answer));
}

std::vector<Job> list() {
  return parse_listing(run_command(
      {"squeue", "--me", "--all", "--states=all", "--noheader", "--format=%i|%T|%L|%l|%r|%j"}));
}

void cancel(const std::vector<std::string>& ids) {
  std::vector<std::string> argv{"scancel", "--quiet"};
  argv.insert(argv.end(), ids.begin(), ids.end());
  run_command(std::move(argv));
}

// The user's other jobs may be arrays, or have any name, so lines of another form are passed over.
std::vector<Job> parse_listing(const std::string& text) {
  std::vector<Job> jobs;
  for (const std::string& line : std::vector<std::string>(absl::StrSplit(text, '\n'))) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits('|', 5));
    if (fields.size() < 6 || !is_job_id(fields[0])) continue;
    try {
      jobs.push_back({.id = fields[0],
                      .name = fields[5],
                      .stage = stage_of(fields[1]),
                      .state = last_words(fields[1], 1),
                      .reason = fields[4] == "None" ? "" : last_words(fields[4], 1),
                      .time_left = parse_time_left(fields[2], fields[3])});
    } catch (const std::invalid_argument&) {
      throw std::runtime_error(
          fmt::format("squeue printed '{}', which has no time left in it", last_words(line, 1)));
    }
  }
  return jobs;
}

}  // namespace poold::launcher::slurm
