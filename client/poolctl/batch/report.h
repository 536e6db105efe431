#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "client/batch.h"

namespace poold::ctl {

// Counts what becomes of a batch's items, and tells the user on standard error. Thread-safe.
class BatchReport {
 public:
  explicit BatchReport(std::string name) : name_(std::move(name)) {}

  std::string label() const { return "batch=" + name_; }

  void set_total(std::uint64_t items);
  void accepted(std::uint64_t id, bool is_awaited);
  // A task that the batch itself cancelled is counted, but not named as a failure.
  void ended(const client::Batch::Item& item, bool is_halted);
  void refused(const std::string& note, const std::string& why);
  // Asks the daemon about the tasks that this process has not heard the end of.
  void catch_up(client::Client& daemon);

  void draw_progress();
  // Hold the result while writing to the terminal.
  std::unique_lock<std::mutex> hide_progress();

  void print_summary();
  bool has_failures();
  std::uint64_t submitted();

 private:
  void add_failure(const std::string& note, const std::string& why);

  const std::string name_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();

  std::mutex mutex_;
  std::uint64_t total_ = 0;  // Zero while unknown.
  std::uint64_t submitted_ = 0;
  std::uint64_t highest_id_ = 0;
  std::set<std::uint64_t> awaited_;
  std::map<v1::TaskState, std::uint64_t> states_;
  std::uint64_t done_ = 0;
  std::uint64_t refused_ = 0;
  std::uint64_t failures_ = 0;
  std::uint64_t with_leftovers_ = 0;
  std::vector<std::string> named_failures_;
  std::string last_refusal_;
  bool is_drawn_ = false;
  bool is_over_ = false;
};

}  // namespace poold::ctl
