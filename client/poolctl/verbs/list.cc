#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <map>

#include "api/values.h"
#include "poolctl/columns.h"
#include "poolctl/csv.h"
#include "poolctl/filter.h"
#include "poolctl/format.h"
#include "poolctl/listing.h"
#include "poolctl/overview.h"
#include "poolctl/print.h"
#include "poolctl/streams.h"
#include "poolctl/verbs.h"

namespace poold::ctl {
namespace {

constexpr std::size_t kWidestCellOnTerminal = 100;
constexpr std::uint64_t kRowsPerFlush = 1000;

struct ListOptions {
  Listing listing;
  std::optional<Columns> columns;
  v1::GroupTasksRequest grouping;
  bool csv = false;
};

// Rows as a table or as CSV.
class Sheet {
 public:
  Sheet(bool is_csv, std::vector<std::string> header) : is_csv_(is_csv) {
    for (std::string& name : header) {
      if (!is_csv) absl::AsciiStrToUpper(&name);
    }
    add(header);
  }

  void add(const std::vector<std::string>& row) {
    is_csv_ ? write_output(csv_row(row)) : table_.add(row);
    if (table_.size() > kRowsPerFlush) flush();
  }
  void flush() { table_.flush(); }

  const std::size_t widest = isatty(STDOUT_FILENO) != 0 ? kWidestCellOnTerminal : SIZE_MAX;

 private:
  const bool is_csv_;
  Table table_;
};

Columns usual_columns(Session& session, const ListOptions& options) {
  if (options.csv)
    return Columns("id,name,pool,owner,state,exit,time,submitted,started,ended,node,reason,work");
  if (options.listing.request.queue_order())
    return Columns("id,pool,state,priority,owner,submitted,work");
  return Columns(has_fleet(session.daemon()) ? "id,pool,state,exit,time,node,work"
                                             : "id,pool,state,exit,time,work");
}

void list_tasks(Session& session, const ListOptions& options) {
  if (session.json) {
    if (const auto searched = options.listing.for_each(session, &print_json))
      report_search(*searched);
    return;
  }
  const Columns columns = options.columns ? *options.columns : usual_columns(session, options);
  // Not before the daemon has answered, so that a refusal prints no header.
  std::optional<Sheet> sheet;
  const auto open_sheet = [&]() -> Sheet& {
    return sheet ? *sheet : sheet.emplace(options.csv, columns.names());
  };
  const std::optional<v1::SearchExtent> searched =
      options.listing.for_each(session, [&](const v1::Task& task) {
        Sheet& rows = open_sheet();
        rows.add(options.csv ? columns.values_of(task) : columns.cells_of(task, rows.widest));
      });
  open_sheet().flush();
  if (searched) report_search(*searched);
}

// "3 failed, 10 succeeded", or the state alone if all are in it.
std::string describe_states(const v1::TaskGroup& group) {
  if (group.state_counts().size() == 1) return group.state_counts().begin()->first;
  std::vector<std::string> parts;
  for (const auto& [state, count] :
       std::map(group.state_counts().begin(), group.state_counts().end())) {
    parts.push_back(fmt::format("{} {}", count, state));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

void print_groups(const ListOptions& options, const v1::GroupTasksResponse& response) {
  const auto& keys = options.grouping.by();
  std::vector<std::string> header;
  for (const int key : keys) header.push_back(word_for(static_cast<v1::GroupKey>(key)));
  header.insert(header.end(), {"count", "first", "last", "states", "latest", "work"});
  Sheet sheet(options.csv, header);
  for (const v1::TaskGroup& group : response.groups()) {
    std::vector<std::string> row;
    for (int i = 0; i < keys.size(); ++i) {
      const std::string value =
          keys[i] == v1::GROUP_KEY_OWNER ? describe_owner(group.values(i)) : group.values(i);
      row.push_back(options.csv ? value : value.empty() ? "-" : shortened(value, sheet.widest));
    }
    row.insert(row.end(), {std::to_string(group.count()), describe_time(group.first_time()),
                           describe_time(group.last_time()), describe_states(group),
                           std::to_string(group.latest_id()), group.latest_work()});
    sheet.add(row);
  }
  sheet.flush();
}

void list_groups(Session& session, ListOptions& options) {
  const v1::ListTasksRequest& listed = options.listing.request;
  if (options.columns || listed.newest_first() || listed.queue_order())
    throw std::invalid_argument("--group-by goes with none of --columns, --last and --queue-order");
  *options.grouping.mutable_filter() = listed.filter();
  v1::GroupTasksResponse response = session.daemon().call(options.grouping);
  if (response.groups().empty()) require_pool_of(session, listed.filter());
  std::uint64_t others = response.other_task_count();
  for (auto& groups = *response.mutable_groups();
       std::cmp_greater(groups.size(), options.listing.limit); groups.RemoveLast()) {
    others += groups.rbegin()->count();
  }
  if (session.json) {
    std::for_each(response.groups().begin(), response.groups().end(), &print_json);
  } else {
    print_groups(options, response);
  }
  if (others > 0) warn("left out: {} in other groups", count_of(others, "task"));
  if (response.has_searched()) report_search(response.searched());
}

}  // namespace

void add_list(Syntax& program) {
  Syntax verb =
      program.verb("list", "List tasks in order of id, or count them by group",
                   "  poolctl list --last 20\n"
                   "  poolctl list --state failed,timed_out --since 1d --group-by reason\n"
                   "  poolctl list --state queued --group-by owner\n"
                   "  poolctl list --name 'train*' --columns id,name,state,time --csv");
  auto& options = verb.hold<ListOptions>();
  options.listing.declare(verb);
  verb.flag("--queue-order", "The queued tasks, in the order in which they start",
            [&] { options.listing.request.set_queue_order(true); });
  verb.option("--columns", "A,B", "Some of " + all_column_names(),
              [&](const std::string& names) { options.columns.emplace(names); });
  verb.option("--group-by", "KEY,...", "Count by reason, owner, handler, pool, node, state or name",
              [&](const std::string& words) {
                for (const auto word : absl::StrSplit(words, ','))
                  options.grouping.add_by(parse_word<v1::GroupKey>(std::string(word)));
              });
  verb.flag("--csv", "Print CSV, which is safe to open in a spreadsheet", options.csv);
  verb.action([&](Session& session) {
    if (session.json && (options.csv || options.columns))
      throw std::invalid_argument("--json goes with neither --csv nor --columns");
    if (options.listing.request.queue_order() && options.listing.request.newest_first())
      throw std::invalid_argument("--queue-order goes with --limit, but not with --last");
    options.grouping.by().empty() ? list_tasks(session, options) : list_groups(session, options);
    return kSuccess;
  });
}

}  // namespace poold::ctl
