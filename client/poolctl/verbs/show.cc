#include <absl/strings/escaping.h>

#include <set>

#include "api/resources.h"
#include "api/values.h"
#include "poolctl/arguments.h"
#include "poolctl/format.h"
#include "poolctl/print.h"
#include "poolctl/verbs.h"

namespace poold::ctl {
namespace {

std::string describe_names(const google::protobuf::Map<std::string, std::string>& variables) {
  std::set<std::string> names;
  for (const auto& [name, value] : variables) names.insert(name);
  return fmt::format("{}", fmt::join(names, " "));
}

// Those of the latest attempt, which has the defaults and devices too, or else what it asks for.
std::string describe_resources(const v1::Task& task) {
  if (task.attempts().empty() || task.attempts().rbegin()->resources().empty())
    return describe_amounts(task.spec().resources());
  std::vector<std::string> texts;
  for (const v1::Grant& grant : task.attempts().rbegin()->resources()) {
    texts.push_back(grant.name() + "=" + format_amount(grant.name(), grant.amount()));
    if (grant.devices().empty()) continue;
    texts.push_back(fmt::format("(device{} {})", grant.devices_size() == 1 ? "" : "s",
                                fmt::join(grant.devices(), ",")));
  }
  return fmt::format("{}", fmt::join(texts, " "));
}

std::string describe_attempt(const v1::Attempt& attempt) {
  std::string text =
      fmt::format("{} on {}{} after {} in the queue", word_for(attempt.state()), attempt.worker(),
                  attempt.node().empty() ? "" : " at " + attempt.node(),
                  describe_duration(attempt.queue_wait()));
  if (!is_final(attempt.state())) return text;
  text += "; ran " + describe_duration(attempt.run_time());
  if (attempt.has_cpu_time()) {
    text += fmt::format(", CPU {}, peak memory {}", describe_duration(attempt.cpu_time()),
                        format_size(attempt.peak_memory_bytes()));
  }
  if (attempt.output_bytes() > 0) text += ", output " + format_size(attempt.output_bytes());
  return attempt.reason().empty() ? text : text + "; " + attempt.reason();
}

// Text as it is, and other bytes in hexadecimal. Only --json gives a long one whole.
std::string describe_bytes(const std::string& bytes) {
  constexpr std::size_t kMostCharacters = 1000;
  constexpr std::size_t kMostBytes = 32;
  if (is_utf8(bytes) && bytes.find('\0') == std::string::npos) {
    const std::string text = shortened(bytes, kMostCharacters);
    return text == bytes ? text : fmt::format("{} ({})", text, format_size(bytes.size()));
  }
  return fmt::format("{}{} ({}, not text)", absl::BytesToHexString(bytes.substr(0, kMostBytes)),
                     bytes.size() > kMostBytes ? "..." : "", format_size(bytes.size()));
}

void print(const v1::Task& task) {
  using std::to_string;
  const v1::TaskSpec& spec = task.spec();
  Table table;
  const auto add = [&](const std::string& name, const std::string& value, bool applies = true) {
    if (applies && !value.empty()) table.add({name, value});
  };
  add("id", to_string(task.id()));
  add("name", spec.name());
  add("state", word_for(task.state()));
  add("reason", task.reason());
  add("progress", describe_progress(task));
  add("due", describe_time(task.due_time()), task.has_due_time());
  add("exit code", to_string(task.exit_code()), task.has_exit_code());
  add("signal", to_string(task.signal()), task.has_signal());
  add("pool", task.pool());
  add("node", task.node());
  add("work", describe_work(spec));
  add("payload", describe_bytes(spec.call().payload()));
  add("input", describe_bytes(spec.command().input()));
  const v1::Worker& worker = spec.call().worker();
  add("directory", spec.has_call() ? worker.cwd() : spec.command().cwd());
  add("environment", describe_names(spec.has_call() ? worker.env() : spec.command().env()));
  add("labels", describe_labels(spec.labels()));
  add("owner", task.owner());
  add("resources", describe_resources(task));
  add("requires", describe_labels(spec.require()));
  add("key", spec.key());
  add("unique", spec.unique());
  add("priority", to_string(spec.priority()), spec.priority() != 0);
  add("after", fmt::format("{}", fmt::join(spec.after(), ",")));
  add("after end", fmt::format("{}", fmt::join(spec.after_end(), ",")));
  add("timeout", describe_duration(spec.timeout()), spec.has_timeout());
  add("retries", to_string(spec.retries()), spec.has_retries());
  add("no retry on", fmt::format("{}", fmt::join(spec.no_retry_on(), ",")));
  add("edited", "yes", task.edited());
  add("retry of", to_string(task.retry_of()), task.retry_of() != 0);
  add("submitted", describe_time(task.submit_time()));
  add("ended", describe_time(task.end_time()), task.has_end_time());
  for (int i = 0; i < task.attempts_size(); ++i)
    add(fmt::format("attempt {}", i + 1), describe_attempt(task.attempts(i)));
  const bool has_succeeded = task.state() == v1::TASK_STATE_SUCCEEDED;
  add("details", describe_bytes(task.result()), !has_succeeded);
  add("result",
      fmt::format("{}; 'poolctl logs {}' prints it", format_size(task.result().size()), task.id()),
      has_succeeded && !task.result().empty());
  table.flush();
}

}  // namespace

void add_show(Syntax& program) {
  Syntax verb =
      program.verb("show", "Show one task", "  poolctl show 12\n  poolctl --json show 12");
  auto& id = verb.hold<std::uint64_t>();
  verb.argument("ID", "The task", Syntax::Count::kOne,
                [&](const std::string& text) { id = parse_id(text); });
  verb.action([&](Session& session) {
    const v1::Task task = session.daemon().get(id);
    session.json ? print_json(task) : print(task);
    return kSuccess;
  });
}

}  // namespace poold::ctl
