#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "client/batch.h"
#include "poolctl/batch/renewals.h"
#include "poolctl/batch/report.h"
#include "poolctl/batch/results.h"
#include "poolctl/batch/template.h"
#include "poolctl/session.h"

namespace poold::ctl {

// What a batch is to do, once its command line has been checked.
struct BatchPlan {
  v1::TaskSpec spec;               // With its placeholders, and the label `batch`.
  std::vector<std::string> names;  // Of a sweep's parameters.
  std::uint64_t longest_item = 0;
  std::optional<v1::TaskSpec> follow_up;  // The command of --then.

  std::string results_file;
  std::uint64_t halt_after = 0;  // Zero for never.
  bool detach = false;
  bool keep_order = false;
  bool null = false;
  bool quiet = false;
  bool tag = false;
};

// The main thread takes results. One other reads the input, and on a terminal one draws. They may
// be blocked for good when the batch ends, so this object lasts until the process does.
class BatchRun {
 public:
  BatchRun(Session& session, const BatchPlan& plan);

  [[noreturn]] void run(ItemSource& items);
  // These two are for any thread.
  void interrupt();
  void send_what_is_read() { batch_.flush(); }

 private:
  using Item = client::Batch::Item;

  // An item that is on its way, for what is to be said of it later.
  struct Pending {
    std::uint64_t position = 0;
    BatchItem item;
    std::uint64_t id = 0;  // Once it has a task.
  };

  // For the thread that reads.
  void feed(ItemSource& items);
  bool add(BatchItem item, std::uint64_t position);

  // For the main thread.
  void accept(const Item& item);
  void count_failure(const Item& item);
  void finish(const Item& item);
  Pending take_pending(std::uint64_t index);
  void show(const Item& item, const Pending& pending);
  void print(const v1::TaskResult& result, const BatchItem& item);
  void write(const std::function<void()>& produce);
  void flush();
  void halt();
  void finish_results();
  bool is_all_submitted() const;
  void submit_follow_up_once();
  bool await_follow_up();
  int conclude();

  // For any thread.
  bool keeps_items() const;
  std::string note_for(const BatchItem& item) const;
  bool has_answer(const v1::TaskResult& result) const;
  // Runs the step. If it throws, no more input is read, and the first cause decides the exit
  // status.
  void guarded(const std::function<void()>& step);
  void stop_for(const std::exception_ptr& cause);

  Session& session_;
  const BatchPlan& plan_;
  const ItemTemplate template_;
  const Renewals renewals_;
  std::optional<ResultsTable> results_;
  BatchReport report_;
  client::Batch batch_;

  std::atomic<bool> is_interrupted_{false};
  std::atomic<std::uint64_t> added_{0};
  std::atomic<bool> has_added_all_{false};

  // Only the main thread touches these.
  std::uint64_t answered_ = 0;
  std::uint64_t failures_ = 0;
  std::vector<std::uint64_t> ids_;  // Only for a follow-up.
  std::uint64_t follow_up_id_ = 0;
  bool is_halted_ = false;
  bool is_output_lost_ = false;
  bool has_lost_files_ = false;

  // Guards these two.
  std::mutex mutex_;
  std::map<std::uint64_t, Pending> pending_;  // By Item::index, if keeps_items().
  std::exception_ptr cause_;
};

}  // namespace poold::ctl
