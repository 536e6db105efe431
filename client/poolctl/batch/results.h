#pragma once

#include <map>
#include <mutex>

#include "common/posix.h"
#include "poolctl/batch/items.h"
#include "poold/v1/task.pb.h"

namespace poold::ctl {

// The file of --results: a row for each item, in the order of the input. A row is written as soon
// as those before it are. Thread-safe. Functions throw std::system_error.
class ResultsTable {
 public:
  // `names` are those of a sweep's parameters. Empties the file.
  ResultsTable(std::string file, std::vector<std::string> names);

  // `position` counts the items before this one.
  void add(std::uint64_t position, const BatchItem& item, const v1::TaskResult& result,
           const std::string& last_line);
  // For an item without a result. It has the id zero if it has no task either.
  void add_unfinished(std::uint64_t position, const BatchItem& item, std::uint64_t id,
                      const std::string& reason);
  // Writes the rows that wait for an earlier one.
  void finish();

 private:
  void add_row(std::uint64_t position, const BatchItem& item,
               std::initializer_list<std::string> outcome);
  void write(const std::string& row) const;

  const std::string file_;
  const std::vector<std::string> names_;
  const Fd fd_;

  std::mutex mutex_;
  std::uint64_t written_ = 0;
  std::map<std::uint64_t, std::string> waiting_rows_;
};

}  // namespace poold::ctl
