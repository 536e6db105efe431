#include "poolctl/columns.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "api/values.h"
#include "poolctl/format.h"

namespace poold::ctl {
namespace {

using v1::Task;

std::string exit_cell(const Task& task) {
  if (task.has_exit_code()) return std::to_string(task.exit_code());
  return task.has_signal() ? fmt::format("sig {}", task.signal()) : "";
}

// How long it has run, or has still to wait.
std::string time_cell(const Task& task) {
  if (task.held()) return "held";
  const auto left = std::chrono::seconds(task.due_time().seconds()) -
                    std::chrono::floor<std::chrono::seconds>(Duration(wall_clock_now()));
  return left.count() > 0 ? "due in " + format_duration(left) : describe_run_time(task);
}

std::string seconds_cell(const Task& task) {
  if (task.attempts().empty() || !task.attempts().rbegin()->has_run_time()) return {};
  const std::chrono::duration<double> time = to_duration(task.attempts().rbegin()->run_time());
  return fmt::format("{:.3f}", time.count());
}

std::string started_cell(const Task& task) {
  return task.attempts().empty() ? "" : describe_time(task.attempts().rbegin()->start_time());
}

std::string ended_cell(const Task& task) {
  return task.has_end_time() ? describe_time(task.end_time()) : "";
}

struct Column {
  std::string_view name;
  std::string (*text)(const Task&);
};

constexpr Column kColumns[] = {
    {"id", [](const Task& task) { return std::to_string(task.id()); }},
    {"name", [](const Task& task) { return task.spec().name(); }},
    {"pool", [](const Task& task) { return task.pool(); }},
    {"owner", [](const Task& task) { return describe_owner(task.owner()); }},
    {"handler", [](const Task& task) { return task.spec().call().handler(); }},
    {"state", [](const Task& task) { return word_for(task.state()); }},
    {"exit", &exit_cell},
    {"time", &time_cell},
    {"node", [](const Task& task) { return task.node(); }},
    {"priority", [](const Task& task) { return std::to_string(task.spec().priority()); }},
    {"attempts", [](const Task& task) { return std::to_string(task.attempt()); }},
    {"key", [](const Task& task) { return task.spec().key(); }},
    {"labels", [](const Task& task) { return describe_labels(task.spec().labels()); }},
    {"submitted", [](const Task& task) { return describe_time(task.submit_time()); }},
    {"started", &started_cell},
    {"ended", &ended_cell},
    {"reason", [](const Task& task) { return task.reason(); }},
    {"work", [](const Task& task) { return describe_work(task.spec()); }},
};

}  // namespace

Columns::Columns(const std::string& names) {
  for (const absl::string_view word : absl::StrSplit(names, ',')) {
    const std::string& name =
        names_.emplace_back(absl::AsciiStrToLower(absl::StripAsciiWhitespace(word)));
    const Column* const column = std::ranges::find(kColumns, name, &Column::name);
    if (column == std::end(kColumns)) {
      throw std::invalid_argument(
          fmt::format("there is no column '{}'; there are {}", name, all_column_names()));
    }
    texts_.push_back(column->text);
  }
}

std::vector<std::string> Columns::cells_of(const Task& task, std::size_t widest) const {
  std::vector<std::string> cells;
  for (std::size_t i = 0; i < names_.size(); ++i) {
    const bool adds_name = names_[i] == "work" && std::ranges::count(names_, "name") == 0;
    cells.push_back(
        shortened(adds_name ? describe_named_work(task.spec()) : texts_[i](task), widest));
  }
  return cells;
}

std::vector<std::string> Columns::values_of(const Task& task) const {
  std::vector<std::string> values;
  values.reserve(texts_.size());
  for (const auto text : texts_)
    values.push_back((text == &time_cell ? &seconds_cell : text)(task));
  return values;
}

std::string all_column_names() {
  std::string names;
  for (const Column& column : kColumns) (names += names.empty() ? "" : ", ") += column.name;
  return names;
}

}  // namespace poold::ctl
