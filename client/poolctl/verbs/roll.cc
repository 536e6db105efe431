#include <absl/strings/str_split.h>

#include "common/units.h"
#include "poolctl/arguments.h"
#include "poolctl/exit.h"
#include "poolctl/print.h"
#include "poolctl/verbs.h"

namespace poold::ctl {
namespace {

struct RollOptions {
  v1::RollHandlerRequest request;
  std::optional<Duration> timeout;
};

// After its first line comes what the worker printed.
void warn_of_failure(const std::string& handler, const v1::NodeRoll& node) {
  const std::vector<std::string> lines = absl::StrSplit(node.failure(), '\n');
  warn("{} was not rolled on node {}: {}", handler, node.node(), lines.front());
  for (std::size_t i = 1; i < lines.size(); ++i) fmt::print(stderr, "  {}\n", printable(lines[i]));
}

int roll_handler(Session& session, const RollOptions& options) {
  if (options.timeout) {
    leave_at(std::chrono::steady_clock::now() + *options.timeout, kTimedOut,
             "timed out; the roll carries on");
  }
  const std::string& handler = options.request.handler();
  const v1::RollHandlerResponse response = session.daemon().call(options.request);
  if (session.json) print_json(response);
  if (response.nodes().empty()) warn("no node runs {}", handler);
  int status = kSuccess;
  for (const v1::NodeRoll& node : response.nodes()) {
    if (!node.failure().empty()) {
      warn_of_failure(handler, node);
      status = kFailure;
    } else if (!session.json) {
      fmt::print("rolled {} on node {}\n", handler, printable(node.node()));
    }
  }
  return status;
}

}  // namespace

void add_roll(Syntax& program) {
  Syntax verb =
      program.verb("roll", "Replace a handler's warm workers on every node, dropping no call",
                   "  poolctl roll resize\n  poolctl roll resize --timeout 5m");
  auto& options = verb.hold<RollOptions>();
  verb.argument("HANDLER", "The handler", Syntax::Count::kOne, [&](const std::string& name) {
    options.request.set_handler(utf8(name, "the name"));
  });
  verb.option("--timeout", "DURATION", "Stop waiting after this long, with status 124",
              [&](const std::string& text) { options.timeout = parse_duration(text); });
  verb.action([&](Session& session) { return roll_handler(session, options); });
}

}  // namespace poold::ctl
