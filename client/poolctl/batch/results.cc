#include "poolctl/batch/results.h"

#include <fcntl.h>
#include <fmt/format.h>

#include "api/values.h"
#include "poolctl/batch/placeholders.h"
#include "poolctl/csv.h"

namespace poold::ctl {

ResultsTable::ResultsTable(std::string file, std::vector<std::string> names)
    : file_(std::move(file)),
      names_(std::move(names)),
      fd_(check(open(file_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666),
                "cannot write " + file_)) {
  std::vector<std::string> header = names_.empty() ? std::vector<std::string>{"item"} : names_;
  for (const std::string column : {"state", "exit_code", "seconds", "last_line", "reason", "task"})
    header.push_back(find_name(names_, column) ? "poold_" + column : column);
  write(csv_row(header));
}

void ResultsTable::add(std::uint64_t position, const BatchItem& item, const v1::TaskResult& result,
                       const std::string& last_line) {
  const std::chrono::duration<double> time = Duration(result.run_time_nanos());
  add_row(position, item,
          {result.state() == v1::TASK_STATE_UNSPECIFIED ? "lost" : word_for(result.state()),
           result.has_exit_code() ? std::to_string(result.exit_code()) : "",
           result.run_time_nanos() > 0 ? fmt::format("{:.3f}", time.count()) : "", last_line,
           result.reason(), std::to_string(result.id())});
}

void ResultsTable::add_unfinished(std::uint64_t position, const BatchItem& item, std::uint64_t id,
                                  const std::string& reason) {
  add_row(position, item,
          {id != 0 ? "unfinished" : "not_submitted", "", "", "", reason,
           id != 0 ? std::to_string(id) : ""});
}

void ResultsTable::add_row(std::uint64_t position, const BatchItem& item,
                           std::initializer_list<std::string> outcome) {
  std::vector<std::string> cells = names_.empty() ? std::vector{item.text} : item.values;
  cells.insert(cells.end(), outcome);
  const std::lock_guard lock(mutex_);
  waiting_rows_[position] = csv_row(cells);
  while (const auto row = waiting_rows_.extract(written_)) {
    ++written_;
    write(row.mapped());
  }
}

void ResultsTable::finish() {
  const std::lock_guard lock(mutex_);
  for (const auto& [position, row] : std::exchange(waiting_rows_, {})) write(row);
}

void ResultsTable::write(const std::string& row) const {
  write_all(fd_.get(), row, "cannot write " + file_);
}

}  // namespace poold::ctl
