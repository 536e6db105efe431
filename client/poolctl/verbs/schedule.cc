#include "api/values.h"
#include "cron/timetable.h"
#include "poolctl/arguments.h"
#include "poolctl/format.h"
#include "poolctl/pages.h"
#include "poolctl/print.h"
#include "poolctl/task_options.h"
#include "poolctl/verbs.h"

namespace poold::ctl {
namespace {

using Text = const std::string&;

constexpr const char* kCronHelp =
    "Minute, hour, day, month and weekday, in quotes; or @daily and so on";

void require_no_command(const Session& session) {
  if (session.command)
    throw std::invalid_argument("only 'schedule create' takes a command after --");
}

std::string describe_next_tick(const v1::Schedule& schedule) {
  return schedule.has_next_time() ? describe_time(schedule.next_time()) : "-";
}

const auto& subject_of(const auto& response) {
  // NOLINTBEGIN(bugprone-branch-clone): it takes discarded branches for equal ones.
  if constexpr (requires { response.schedule(); }) {
    return response.schedule();
  } else if constexpr (requires { response.task(); }) {
    return response.task();
  } else {
    return response;
  }
  // NOLINTEND(bugprone-branch-clone)
}

// What became of the last run is the first thing that a reader wants to know.
std::string describe_last_run(Session& session, const v1::Schedule& schedule) {
  if (schedule.last_task_id() == 0) return {};
  std::string task = fmt::format("task {}", schedule.last_task_id());
  try {
    return task + ", " + word_for(session.daemon().get(schedule.last_task_id()).state());
  } catch (const client::Error&) {  // It has left the history.
    return task;
  }
}

void print_schedule(Session& session, const v1::Schedule& schedule) {
  const v1::ScheduleSpec& spec = schedule.spec();
  Table table;
  const auto add = [&](Text name, Text value, bool applies = true) {
    if (applies && !value.empty()) table.add({name, value});
  };
  add("name", schedule.name());
  add("state", word_for(schedule.state()));
  add("reason", schedule.reason());
  add("cron", spec.cron());
  add("time zone", spec.time_zone().empty() ? "the server's" : spec.time_zone());
  add("next", describe_next_tick(schedule), schedule.has_next_time());
  add("overlap", word_for(spec.overlap()));
  add("missed", word_for(spec.missed()));
  add("pool", spec.task().pool());
  add("work", describe_work(spec.task()));
  add("directory", spec.task().command().cwd());
  add("labels", describe_labels(spec.task().labels()));
  add("resources", describe_amounts(spec.task().resources()));
  add("owner", schedule.from_file() ? "the configuration file" : schedule.owner());
  add("created", describe_time(schedule.create_time()));
  add("last run", describe_last_run(session, schedule));
  add("last event", describe_time(schedule.last_outcome_time()) + ": " + schedule.last_outcome(),
      schedule.has_last_outcome_time());
  add("so far", fmt::format("{}; ticks: {} skipped, {} missed, {} refused",
                            count_of(schedule.run_count(), "run"), schedule.skipped_count(),
                            schedule.missed_count(), schedule.refused_count()));
  table.flush();
}

int list_schedules(Session& session) {
  require_no_command(session);
  constexpr std::size_t kWidestWork = 40;
  Table table;
  table.add({"NAME", "STATE", "CRON", "ZONE", "NEXT", "OWNER", "WORK", "LAST"});
  for_each_page(
      session.daemon(), v1::ListSchedulesRequest(), [&](const v1::ListSchedulesResponse& page) {
        for (const v1::Schedule& schedule : page.schedules()) {
          if (session.json) print_json(schedule);
          const v1::ScheduleSpec& spec = schedule.spec();
          const auto or_dash = [](Text text) { return text.empty() ? "-" : text; };
          table.add({schedule.name(), word_for(schedule.state()), spec.cron(),
                     or_dash(spec.time_zone()), describe_next_tick(schedule),
                     schedule.from_file() ? "(file)" : or_dash(schedule.owner()),
                     shortened(describe_work(spec.task()), kWidestWork),
                     schedule.reason().empty() ? schedule.last_outcome() : schedule.reason()});
        }
      });
  if (!session.json) table.flush();
  return kSuccess;
}

void print_next_tick(const v1::Schedule& schedule, std::string_view done) {
  fmt::print("{} schedule {}; next: {}\n", done, schedule.name(), describe_next_tick(schedule));
}

void add_schedule_create(Syntax& parent) {
  Syntax verb = parent.verb(
      "create", "Submit a task at each tick of a cron expression",
      "  poolctl schedule create backup '30 2 * * *' --tz Europe/Paris --retries 2 -- ./backup.sh\n"
      "  poolctl schedule create sync '*/15 * * * *' --overlap replace --handler sync");
  auto& request = verb.hold<v1::CreateScheduleRequest>();
  v1::ScheduleSpec& spec = *request.mutable_spec();
  verb.argument("NAME", "What to call it", Syntax::Count::kOne,
                [&](Text name) { request.set_name(utf8(name, "the name")); });
  verb.argument("CRON", kCronHelp, Syntax::Count::kOne,
                [&](Text text) { spec.set_cron(utf8(text, "the expression")); });
  verb.option("--tz", "ZONE", "A name from tzdata (default: the server's zone)",
              [&](Text name) { spec.set_time_zone(utf8(name, "the zone")); });
  verb.option("--overlap", "skip|allow|replace",
              "What a tick does while the last run is unfinished (default: skip)",
              [&](Text word) { spec.set_overlap(parse_word<v1::Overlap>(word)); });
  verb.option("--missed", "one|skip", "Runs for ticks that the daemon was down for (default: one)",
              [&](Text word) { spec.set_missed(parse_word<v1::Missed>(word)); });
  auto& options = verb.hold<TaskOptions>();
  options.declare(verb);
  options.declare_payload(verb);
  verb.action([&](Session& session) {
    *spec.mutable_task() = options.spec(session);
    spec.set_wait_for_room(options.waits_for_room());
    const v1::Schedule schedule = session.daemon().call(request).schedule();
    session.json ? print_json(schedule) : print_next_tick(schedule, "created");
    return kSuccess;
  });
}

// For a verb that takes only a name. `print` gets the request and its response.
template <class Request, class Print>
void add_schedule_action(Syntax& parent, Text name, Text summary, Print print) {
  Syntax verb = parent.verb(name, summary, "  poolctl schedule " + name + " backup");
  auto& request = verb.hold<Request>();
  verb.argument("NAME", "The schedule", Syntax::Count::kOne,
                [&](Text text) { request.set_name(utf8(text, "the name")); });
  verb.action([&request, print](Session& session) {
    require_no_command(session);
    const auto response = session.daemon().call(request);
    session.json ? print_json(subject_of(response)) : print(session, request.name(), response);
    return kSuccess;
  });
}

cron::Seconds parse_rfc3339(Text text) {
  if (absl::Time time; absl::ParseTime(absl::RFC3339_full, text, &time, nullptr)) {
    return absl::ToUnixSeconds(time);
  }
  throw std::invalid_argument("'" + text + "' is not a time like 2027-01-31T08:00:00+01:00");
}

// It needs no daemon.
void add_schedule_next(Syntax& parent) {
  struct Options {
    std::string cron;
    std::string zone;
    cron::Seconds after = Duration(wall_clock_now()) / std::chrono::seconds(1);
    std::uint64_t count = cron::kUsuallyPreviewed;
  };
  Syntax verb = parent.verb("next", "Print the next ticks of a cron expression",
                            "  poolctl schedule next '0 9 * * mon-fri' --tz Asia/Tokyo --count 3");
  auto& options = verb.hold<Options>();
  verb.argument("CRON", kCronHelp, Syntax::Count::kOne, [&](Text text) { options.cron = text; });
  verb.option("--tz", "ZONE", "A name from tzdata (default: this machine's zone)",
              [&](Text name) { options.zone = name; });
  verb.option("--from", "RFC3339", "Those after this time (default: now)",
              [&](Text text) { options.after = parse_rfc3339(text); });
  verb.option("--count", "N", "How many (default: 5)",
              [&](Text text) { options.count = parse_number(text); });
  verb.action([&](Session& session) {
    require_no_command(session);
    const std::vector<std::string> times =
        cron::Timetable(options.cron, options.zone).preview(options.after, options.count);
    v1::PreviewScheduleResponse response;
    response.mutable_times()->Assign(times.begin(), times.end());
    session.json ? print_json(response) : fmt::print("{}\n", fmt::join(times, "\n"));
    return kSuccess;
  });
}

}  // namespace

void add_schedule(Syntax& program) {
  Syntax schedule = program.verb("schedule", "Submit tasks at set times, as cron does",
                                 "  poolctl schedule create backup '30 2 * * *' -- ./backup.sh\n"
                                 "  poolctl schedule list");
  add_schedule_create(schedule);
  schedule.verb("list", "List the schedules", "  poolctl schedule list").action(&list_schedules);
  add_schedule_action<v1::GetScheduleRequest>(schedule, "show",
                                              "Show one schedule, and what came of its ticks",
                                              [](Session& session, Text, const auto& answer) {
                                                print_schedule(session, answer.schedule());
                                              });
  add_schedule_action<v1::PauseScheduleRequest>(
      schedule, "pause", "Let its ticks pass",
      [](Session&, Text name, const auto&) { fmt::print("paused schedule {}\n", name); });
  add_schedule_action<v1::ResumeScheduleRequest>(
      schedule, "resume", "Undo a pause",
      [](Session&, Text, const auto& answer) { print_next_tick(answer.schedule(), "resumed"); });
  add_schedule_action<v1::RunScheduleRequest>(
      schedule, "run", "Submit its task now, and print the id",
      [](Session&, Text, const auto& answer) { fmt::print("{}\n", answer.task().id()); });
  add_schedule_action<v1::DeleteScheduleRequest>(
      schedule, "delete", "Remove it; its tasks stay",
      [](Session&, Text name, const auto&) { fmt::print("deleted schedule {}\n", name); });
  add_schedule_next(schedule);
}

}  // namespace poold::ctl
