#pragma once

#include <deque>
#include <list>

#include "node/begun_log.h"
#include "node/call_log.h"
#include "node/launch.h"
#include "node/peeks.h"
#include "node/rolls.h"
#include "node/warm_worker.h"

namespace poold::node {

// The warm workers of one handler in one pool that have the same grants. Workers on devices start
// only for a call that waits, since only a call is granted a device. For the node's thread.
class WorkerGroup {
 public:
  // What all groups share.
  struct Context {
    asio::io_context& io;
    KeeperLink& keeper;
    Accounts& accounts;
    Devices& devices;
    Peeks& peeks;
    BegunLog& begun_log;
    Rolls& rolls;
    OnEnd on_end;
    std::function<void(model::Report)> report;
    std::function<void()> on_start_decided;  // A worker has become ready, or failed to.
  };

  WorkerGroup(const Context& context, std::string handler, model::ProfilePtr pool);

  const model::Grants& grants() const { return grants_; }
  // Only while it is vacant.
  void set_grants(model::Grants grants);
  bool is_vacant() const { return size() == 0 && waiting_.empty() && !is_in_grace_; }
  // Its workers, with those that it is about to start.
  std::size_t size() const { return workers_.size() + accounts_awaited_ + workers_missing(); }

  // With new settings, the old workers serve on until a new one is ready, and then leave as each
  // finishes its call. Those on devices cannot wait for it, as there is no room for both.
  void configure(model::ProfilePtr pool);
  void prestart(std::size_t count);
  void shrink(std::size_t count);

  void start(const model::Assignment& assignment);
  void stop(model::AttemptId id, model::StopCause cause);
  // False if the attempt is not one of its calls. Otherwise the answer goes to the Peeks.
  bool peek(model::AttemptId id, std::optional<std::uint64_t> larger_than);

  bool is_starting_workers() const { return accounts_awaited_ > 0 || starting() > 0; }
  // Why its latest worker could not start; empty if it could.
  const std::string& trouble() const { return trouble_; }

 private:
  struct Call {
    model::Assignment assignment;
    model::Time start;
    CallLog log;
    model::StopCause stop_cause = model::StopCause::kNone;
    int workers_lost = 0;  // Workers that ended without reading it.
  };
  struct Worker {
    std::shared_ptr<WarmWorker> process;
    bool is_ready = false;
    bool is_outdated = false;
    bool is_leaving = false;  // It takes no further call.
    bool needs_successor =
        false;  // Started once it has left, so that memory holds only one of them.
    std::uint64_t calls = 0;
    std::optional<Call> call;
    std::string printed;  // Between calls. It goes to the next.
  };
  using WorkerRef = std::list<Worker>::iterator;

  // As configure() does, with the same settings.
  void roll(Rolls::Done done);
  // With `is_unfit`, the old ones take no further call.
  void outdate_workers(bool is_unfit);
  void finish_rolls_if_done();
  void finish_rolls(const std::string& failure);
  void note_start_decided();

  // Dismisses the workers that are to leave, gives waiting calls to idle ones, and starts those
  // that are missing.
  void advance();
  void serve(WorkerRef worker);
  void start_missing_workers();
  std::size_t starting() const;
  std::size_t workers_missing() const;
  void start_worker(const Account& account);
  void launch(WorkerRef worker, const Account& account);
  bool can_dismiss(const Worker& worker) const;
  void remove(WorkerRef worker);

  void on_ready(WorkerRef worker);
  void on_printed(WorkerRef worker, std::string_view text);
  void on_progressed(WorkerRef worker, v1::CallProgress progress);
  void on_answered(WorkerRef worker, WorkerAnswer answer);
  void on_lost(WorkerRef worker, const std::string& why, bool never_read);
  void on_start_failed(const std::string& why, std::string_view printed);
  // During start_grace, calls go back to the queue. Those with devices wait here instead, so that
  // a worker can be tried on them.
  bool is_declining() const { return is_in_grace_ && !has_devices(grants_); }
  void begin_grace();
  void end_grace();

  void end(Call call, model::Outcome outcome, WorkerAnswer answer = {});

  const Context& context_;
  const std::string handler_;
  model::ProfilePtr pool_;
  config::HandlerSettings settings_;
  model::Grants grants_;

  std::list<Worker> workers_;  // The least recently used is first, and is dismissed first.
  std::deque<Call> waiting_;
  std::size_t workers_to_warm_ = 0;  // To start whether or not calls wait.
  std::size_t accounts_awaited_ = 0;

  std::vector<Rolls::Done> rolls_;  // Those under way.
  const Cleanup subscription_ =
      context_.rolls.subscribe(handler_, [this](Rolls::Done done) { roll(std::move(done)); });

  int failed_starts_ = 0;
  std::string trouble_;
  asio::steady_timer back_off_;
  bool is_backing_off_ = false;
  asio::steady_timer grace_;
  bool is_in_grace_ = false;
  bool is_grace_used_ = false;  // Until a worker is ready again.
};

}  // namespace poold::node
