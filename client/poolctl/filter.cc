#include "poolctl/filter.h"

#include <absl/strings/str_split.h>

#include "api/values.h"
#include "poolctl/arguments.h"
#include "poolctl/format.h"
#include "poolctl/session.h"
#include "poolctl/times.h"

namespace poold::ctl {
namespace {

// An empty condition would select every task, and mostly comes from a variable that is not set.
const std::string& condition(const std::string& text) {
  if (text.empty()) throw std::invalid_argument("it must not be empty");
  return utf8(text, "it");
}

}  // namespace

void declare_filter(Syntax& syntax, v1::TaskFilter& filter) {
  syntax.option("--pool", "NAME", "Only tasks of this pool",
                [&](const std::string& pool) { filter.set_pool(utf8(pool, "the name")); });
  syntax.option("--state", "STATE,...", "Only tasks in these states, such as queued or failed",
                [&](const std::string& words) {
                  for (const auto word : absl::StrSplit(words, ','))
                    filter.add_states(parse_word<v1::TaskState>(std::string(word)));
                });
  syntax.option("--label", "KEY=VALUE", "Only tasks with this label",
                [&](const std::string& text) { add_label(*filter.mutable_labels(), text); });
  syntax.option("--name", "GLOB", "Only tasks whose name fits a pattern such as 'train*'",
                [&](const std::string& glob) { filter.set_name(condition(glob)); });
  syntax.option("--owner", "NAME", "Only tasks of this token or user, or of '(admin)'",
                [&](const std::string& name) {
                  filter.set_owner(name == kAdminOwner ? "" : condition(name));
                });
  syntax.option("--handler", "NAME", "Only calls of this handler",
                [&](const std::string& name) { filter.set_handler(condition(name)); });
  syntax.option("--reason", "TEXT", "Only tasks with exactly this reason, as --group-by shows it",
                [&](const std::string& text) { filter.set_reason(condition(text)); });
  syntax.option("--node", "NAME", "Only tasks whose latest attempt was on this node",
                [&](const std::string& name) { filter.set_node(condition(name)); });
  syntax.option("--since", "DUR|TIME", "Only tasks that were submitted or ended since then",
                [&](const std::string& text) { *filter.mutable_since() = parse_past_time(text); });
  syntax.option("--until", "DUR|TIME",
                "Only tasks that were neither submitted nor ended since then",
                [&](const std::string& text) { *filter.mutable_until() = parse_past_time(text); });
  syntax.option("--search", "TEXT", "Only tasks with this in their name, work, reason or output",
                [&](const std::string& text) { filter.set_search(condition(text)); });
}

bool names_tasks(const v1::TaskFilter& filter) {
  return !filter.labels().empty() || !filter.name().empty() || !filter.search().empty();
}

void require_pool_of(Session& session, const v1::TaskFilter& filter) {
  if (filter.pool().empty()) return;
  v1::GetStatsRequest request;
  request.set_pool(filter.pool());
  session.daemon().call(request);
}

void Selection::declare(Syntax& syntax, const std::string& help_for_all) {
  syntax.argument("ID", "The tasks", Syntax::Count::kAny,
                  [this](const std::string& id) { ids.push_back(parse_id(id)); });
  syntax.flag("--all", help_for_all, all);
  declare_filter(syntax, filter);
}

void Selection::check() const {
  if (ids.empty() == (all || filter.ByteSizeLong() > 0)) return;
  throw std::invalid_argument(
      "name the tasks either by their ids, or with --all or a filter such as --pool, --state or "
      "--label");
}

}  // namespace poold::ctl
