#include "poolctl/filter.h"

#include <absl/strings/str_split.h>

#include "api/values.h"
#include "poolctl/session.h"

namespace poold::ctl {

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
      "name the tasks either by their ids, or with --all, --pool, --state or --label");
}

void add_label(google::protobuf::Map<std::string, std::string>& labels, const std::string& text) {
  const std::size_t equals = utf8(text, "the label").find('=');
  if (equals == std::string::npos || equals == 0)
    throw std::invalid_argument("write a label as KEY=VALUE");
  labels[text.substr(0, equals)] = text.substr(equals + 1);
}

}  // namespace poold::ctl
