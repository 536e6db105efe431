#pragma once

#include <optional>
#include <string>
#include <vector>

#include "poold/v1/pool.pb.h"
#include "poold/v1/task.pb.h"

// Words and tables for people.
namespace poold::ctl {

// Columns as wide as their widest cell. Cells are escaped here.
class Table {
 public:
  // Leaves this cell out of the rows that are added from now on.
  void hide_column(std::size_t column) { hidden_column_ = column; }
  void add(const std::vector<std::string>& row);
  std::size_t size() const { return rows_.size(); }
  std::vector<std::string> lines() const;
  // Prints the rows so far and forgets them, but not their widths.
  void flush();

 private:
  std::vector<std::vector<std::string>> rows_;
  std::vector<std::size_t> widths_;
  std::optional<std::size_t> hidden_column_;
};

// At most this many characters, ending in "..." if any were cut.
std::string shortened(const std::string& text, std::size_t most);

// As one would type them.
std::string shell_word(const std::string& word);
std::string describe_work(const v1::TaskSpec& spec);
// The same, after its name in brackets if it has one.
std::string describe_named_work(const v1::TaskSpec& spec);
// What people call the owner of the admin socket's tasks, whose name is empty. No other name has
// brackets.
inline constexpr std::string_view kAdminOwner = "(admin)";
inline std::string describe_owner(const std::string& owner) {
  return owner.empty() ? std::string(kAdminOwner) : owner;
}
// "failed: exited with code 1", or the reason alone where it starts with the state.
std::string describe_end(v1::TaskState state, const std::string& reason);
// Of the latest attempt, so far. Empty if there is none.
std::string describe_run_time(const v1::Task& task);
// "3/10 (30%) message", or "3 message" without a total. Empty if there is none.
std::string describe_progress(const v1::Task& task);
std::string describe_time(const google::protobuf::Timestamp& time);
std::string describe_duration(const google::protobuf::Duration& duration);
std::string describe_state(const v1::Pool& pool);
std::string describe_capacity(const v1::PoolConfig& config);
// "a=1 b=2", in order of name.
std::string describe_labels(const google::protobuf::Map<std::string, std::string>& labels);
std::string describe_amounts(const google::protobuf::Map<std::string, double>& amounts);

void print_pools(const google::protobuf::RepeatedPtrField<v1::Pool>& pools);

// "1 task", "2 tasks".
std::string count_of(std::uint64_t count, std::string_view noun);

}  // namespace poold::ctl
