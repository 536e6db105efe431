#include <filesystem>

#include "common/units.h"
#include "poolctl/arguments.h"
#include "poolctl/batch/run.h"
#include "poolctl/batch/sweep.h"
#include "poolctl/editable_options.h"
#include "poolctl/exit.h"
#include "poolctl/format.h"
#include "poolctl/print.h"
#include "poolctl/streams.h"
#include "poolctl/task_options.h"
#include "poolctl/verbs.h"

namespace poold::ctl {
namespace {

// A dry run does not ask the daemon for its limit.
constexpr std::uint64_t kLongestItemInDryRun = 64 << 20;

struct BatchOptions {
  TaskOptions task;
  BatchPlan plan;
  std::vector<std::string> files;
  std::vector<std::string> tables;
  std::vector<ParameterTable> lists;  // From --over.
  std::string then;
  bool dry_run = false;
};

void check_batch_options(const BatchOptions& options) {
  const auto require = [](bool holds, const char* complaint) {
    if (!holds) throw std::invalid_argument(complaint);
  };
  const BatchPlan& plan = options.plan;
  const bool is_sweep = !options.tables.empty() || !options.lists.empty();
  if (options.files.size() > (is_sweep ? 0U : 1U)) {
    throw std::invalid_argument(fmt::format(
        "'{}' was not expected; {}put -- before a command", options.files[is_sweep ? 0 : 1],
        is_sweep ? "--over and --table take the place of FILE, and you must " : ""));
  }
  require(is_sweep || !options.files.empty(), "give the items as FILE, or with --over or --table");
  require(!plan.detach || (plan.results_file.empty() && plan.halt_after == 0),
          "--results and --halt-after need poolctl to stay, so they cannot go with --detach");
  for (const std::string& input : is_sweep ? options.tables : options.files) {
    require(input != "-" || !options.task.reads_standard_input(),
            "the items and --stdin cannot both come from standard input");
    std::error_code absent;
    require(!std::filesystem::equivalent(input == "-" ? "/dev/stdin" : input, plan.results_file,
                                         absent),
            "--results would overwrite the input");
  }
}

v1::TaskSpec labelled(v1::TaskSpec spec) {
  // A batch that is repeated under its request id must be the same, label and all.
  const std::string name =
      spec.request_id().empty() ? client::new_request_id().substr(3, 13) : spec.request_id();
  spec.mutable_labels()->insert({"batch", name});
  return spec;
}

// Sets the plan's names.
std::unique_ptr<ItemSource> open_items(BatchOptions& options, std::function<void()> before_read) {
  BatchPlan& plan = options.plan;
  if (!options.files.empty()) {
    return std::make_unique<ItemReader>(open_input(options.files.front()), plan.null ? '\0' : '\n',
                                        plan.longest_item, std::move(before_read));
  }
  std::vector<ParameterTable> tables;
  for (const std::string& file : options.tables)
    tables.push_back(read_table(file, names_asked_for(plan.spec)));
  tables.insert(tables.end(), options.lists.begin(), options.lists.end());
  auto sweep = std::make_unique<Sweep>(std::move(tables));
  plan.names = sweep->names();
  return sweep;
}

// A variable that is filled in is shown too, as it may be all that differs between the tasks.
std::string describe_planned(const v1::TaskSpec& spec, const v1::TaskSpec& pattern) {
  if (spec.has_call()) return describe_work(spec) + " " + spec.call().payload();
  std::string line;
  for (const auto& [name, value] :
       std::map(spec.command().env().begin(), spec.command().env().end())) {
    if (value != pattern.command().env().at(name))
      line += fmt::format("{}={} ", name, shell_word(value));
  }
  return line + describe_work(spec);
}

int print_plan(Session& session, BatchOptions& options) {
  options.plan.longest_item = kLongestItemInDryRun;
  const std::unique_ptr<ItemSource> items = open_items(options, &flush_output);
  const ItemTemplate pattern(options.plan.spec, options.plan.names);
  int status = kSuccess;
  while (const std::optional<BatchItem> item = items->next()) {
    try {
      const v1::TaskSpec spec = pattern.spec_for(*item);
      session.json ? print_json(spec)
                   : write_output(printable(describe_planned(spec, options.plan.spec)) + "\n");
    } catch (const std::invalid_argument& error) {
      warn("line {} would not be submitted: {}", item->number, error.what());
      status = kFailure;
    }
  }
  return status;
}

int run_batch(Session& session, BatchOptions& options) {
  check_batch_options(options);
  static std::atomic<BatchRun*> running{nullptr};
  if (options.dry_run) {
    options.task.leave_out_surroundings();
  } else {
    survive_broken_pipe();
    on_interrupt([](int count) {
      count == 1 && running != nullptr ? running.load()->interrupt() : leave(kFailure);
    });
  }
  BatchPlan& plan = options.plan;
  plan.spec = labelled(options.task.spec(session, /*needs_work=*/false));
  if (options.dry_run) return print_plan(session, options);
  if (!options.then.empty()) plan.follow_up = options.task.shell_command(session, options.then);
  plan.longest_item = session.daemon().call(v1::GetHealthRequest()).max_payload_bytes();
  const std::unique_ptr<ItemSource> items =
      open_items(options, [] { running.load()->send_what_is_read(); });
  BatchRun batch(session, plan);
  running = &batch;
  batch.run(*items);
}

void declare_sweep_options(Syntax& verb, BatchOptions& options) {
  using Text = const std::string&;
  verb.option("--over", "NAME=A,B,C",
              "A task for each value, as {NAME}; repeat it for every combination",
              [&](Text text) { options.lists.push_back(parse_over(text)); });
  verb.option("--table", "FILE", "A task for each row of a CSV file, whose header gives the names",
              [&](Text file) { options.tables.push_back(file); });
  verb.flag("--dry-run", "Print what would be run, and submit nothing", options.dry_run);
  verb.flag("--tag", "Put the item before each line of its output", options.plan.tag);
  verb.option("--results", "FILE",
              "Write a CSV table of each item's state, exit code, time and last line",
              [&](Text file) { options.plan.results_file = required_text(file); });
  verb.option("--halt-after", "N", "Start no more once N tasks have failed", [&](Text text) {
    options.plan.halt_after = parse_number(text);
    if (options.plan.halt_after == 0) throw std::invalid_argument("it must be at least 1");
  });
  verb.option("--then", "COMMAND", "A shell command to run once all have ended, however",
              [&](Text command) { options.then = required_text(command); });
}

}  // namespace

void add_batch(Syntax& program) {
  Syntax verb = program.verb(
      "batch", "Make a task of each line, row or combination, and print the results",
      "  poolctl batch commands.txt                     # each line is a shell command\n"
      "  find . -name '*.wav' -print0 | poolctl batch -0 - -- flac {}\n"
      "  poolctl batch files.txt --shell 'gzip < \"$1\" > \"$1.gz\"'\n"
      "  poolctl batch --keep-order --handler stem words.txt\n"
      "  poolctl batch --over lr=0.1,0.01 --over seed=1,2,3 --results runs.csv -- ./train {lr} "
      "{seed}\n"
      "  poolctl batch --table samples.csv --detach --then ./report.sh -- ./align {sample}");
  auto& options = verb.hold<BatchOptions>();
  BatchPlan& plan = options.plan;
  verb.argument("FILE", "The items, or - for standard input", Syntax::Count::kAny,
                [&](const std::string& file) { options.files.push_back(file); });
  verb.flag("--detach", "Print the batch's label once all is submitted, without waiting",
            plan.detach);
  verb.flag("-k,--keep-order", "Print results in the order of the input", plan.keep_order);
  verb.flag("-0,--null", "Items end with NUL instead of a newline", plan.null);
  verb.flag("-q,--quiet", "Print no output or results", plan.quiet);
  declare_sweep_options(verb, options);
  options.task.declare(verb);
  verb.action([&](Session& session) { return run_batch(session, options); });
}

}  // namespace poold::ctl
