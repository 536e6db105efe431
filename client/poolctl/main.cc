#include <fmt/format.h>
#include <grpc/support/log.h>

#include <algorithm>

#include "api/grpc_tuning.h"
#include "poolctl/completion.h"
#include "poolctl/exit.h"
#include "poolctl/streams.h"
#include "poolctl/verbs.h"

namespace poold::ctl {
namespace {

constexpr const char* kFooter = R"(Examples:
  poolctl run -- make test
  poolctl submit --retries 3 -- ./backup.sh
  ls *.wav | poolctl batch - -- flac {}

Exit status:
  0 success, 1 a task did not succeed or another error, 2 bad usage, 3 rejected,
  4 not found, 5 daemon unreachable, 6 not permitted, 124 timed out)";

using Verbs = std::initializer_list<void (*)(Syntax&)>;

// The help describes only the verbs that everyone needs, and has a line for each other group.
void declare_verbs(Syntax& program, std::string_view first_word) {
  // Declaring all the verbs would add a twentieth to the time of the one that scripts run in loops.
  if (first_word == "submit") return add_submit(program);
  std::string footer = "More verbs, each with its own --help:\n";
  const auto add_group = [&](std::string_view heading, Verbs verbs) {
    for (const auto add : verbs) add(program);
    footer += fmt::format("  {:30}{}\n", heading, fmt::join(program.unlist_verbs(), ", "));
  };
  add_group("Steer tasks:", {add_edit, add_hold, add_release, add_retry, add_schedule, add_clean});
  add_group("Watch:", {add_why, add_stats, add_top, add_console, add_health});
  add_group("Pools and nodes:", {add_pool, add_node, add_shutdown});
  add_group("The daemon:", {add_reload, add_roll, add_restart, add_backup, add_token, add_context});
  for (const auto add :
       {add_submit, add_run, add_batch, add_list, add_show, add_logs, add_wait, add_cancel}) {
    add(program);
  }
  program.footer(footer + "\n" + kFooter);
}

int run_verb(Syntax& program, Session& session, int argc, char** argv) {
  // What follows "--" is the task's, and no parser gets to see it.
  char** const separator = std::find(argv, argv + argc, std::string_view("--"));
  if (separator != argv + argc) session.command.emplace(separator + 1, argv + argc);
  const Syntax::Action action = program.parse(static_cast<int>(separator - argv), argv);
  if (!action) return kSuccess;
  const std::string verb = program.chosen_verb();
  if (session.command && !takes_command(verb)) {
    throw std::invalid_argument(verb + " takes no command after --");
  }
  return action(session);
}

}  // namespace
}  // namespace poold::ctl

int main(int argc, char** argv) {
  using namespace poold::ctl;  // NOLINT(google-build-using-namespace)
  set_up_standard_streams();
  gpr_set_log_function([](gpr_log_func_args*) {});  // Its complaints come back as errors anyway.
  poold::turn_off_deadlock_detection();

  std::string help_flag = "--help";
  if (argc > 1 && argv[1] == std::string_view("help")) {
    *std::shift_left(argv + 1, argv + argc, 1) = help_flag.data();
  }

  Session session;
  Syntax program("poolctl", "Submits tasks to poold, follows them, and administers its pools.",
                 kFooter);
  try {
    session.declare(program);
    const std::string_view first_word = argc > 1 ? argv[1] : "";
    declare_verbs(program, first_word);
    if (first_word == "__complete") {
      complete(program, {argv + 2, argv + argc});
      leave(kSuccess);
    }
    leave(run_verb(program, session, argc, argv));
  } catch (const std::exception& error) {
    const std::string verb = program.chosen_verb();
    const int status = report(error, /*can_wait_for_room=*/verb == "submit" || verb == "run");
    // The low statuses of run are its task's.
    leave(verb == "run" ? kRunFailure : status);
  }
}
