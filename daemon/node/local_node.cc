#include "node/local_node.h"

#include <pthread.h>
#include <spdlog/spdlog.h>

#include <asio/executor_work_guard.hpp>
#include <asio/post.hpp>
#include <thread>

#include "node/begun_log.h"
#include "node/commands.h"
#include "node/exchange.h"
#include "node/lease.h"
#include "node/programs.h"
#include "node/sleeps.h"
#include "node/uploads.h"
#include "node/worker_groups.h"
#include "output/reader.h"

namespace poold::node {
namespace {

namespace order = model::order;
using model::Assignment;
using model::AttemptId;

// The longest that an end waits for others to be reported with.
constexpr auto kLongestGathering = std::chrono::milliseconds(3);
// A local client's round trip, so that one who calls in a loop finds a thread still awake.
constexpr auto kSpin = std::chrono::microseconds(200);
// More calls than this at once may each need a new thread, which the caller must not wait for.
constexpr std::size_t kMostCallsStartedInline = 8;
constexpr keeper::BootTime kNoLease = keeper::BootTime::min();

// A call for which no thread can be made waits in the queue for one that exists.
constexpr PoolConfig kNativeThreads{.core = 1,
                                    .max = PoolConfig::kMaxWorkers,
                                    .keep_alive = std::chrono::seconds(5),
                                    .policy = Policy::kDiscard,  // Only once the node is closed.
                                    .growth = Growth::kThreadsFirst};

void log_thread_failure(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    spdlog::warn("cannot start a thread: {}", error.what());
  }
}

class Machine final : public LocalNode {
 public:
  Machine(Fd channel, const keeper::Hello& hello)
      : state_dir_(hello.state_dir()), keeper_(io_, std::move(channel), hello) {
    native_threads_.prestart();
  }

  ~Machine() override { Machine::close(); }

  void close() override {
    io_.stop();
    if (thread_.joinable()) thread_.join();
    uploads_.reset();
    native_threads_.shutdown();
    native_threads_.await_termination();
  }

  const keeper::Welcome& welcome() const override { return keeper_.welcome(); }
  model::NodeFacts facts() const override {
    return {welcome().keeper_id(), geteuid() == 0, welcome().memory_limits()};
  }

  void listen_to_keeper(KeeperEvents events) override {
    asio::post(io_, [this, events = std::move(events)] {
      const auto on_output = [this, answer = events.answer](const keeper::Output& output) {
        if (output.key().task() == 0) answer(output);
        peeks_.answer({output.key().task(), static_cast<std::uint32_t>(output.key().attempt())},
                      {output.size(), output.small_log()});
      };
      keeper_.listen({on_output, events.order, events.lost});
    });
  }

  void tell_keeper(keeper::ToKeeper message) override {
    asio::post(io_, [this, message = std::move(message)] { keeper_.send(message); });
  }

  // The keeper answers a peek at no process at once.
  Cleanup ping_keeper(std::function<void()> on_answer) override {
    return peek({}, {}, [on_answer = std::move(on_answer)](const OutputSoFar&) { on_answer(); });
  }

  bool has_leases() const override { return welcome().version() >= keeper::kVersionWithLeases; }

  void renew_lease(std::chrono::nanoseconds boottime_deadline) override {
    lease_end_ = boottime_deadline;
    exchange_.begin_leasing();
    asio::post(io_, [this] { obey_orders(); });
  }

  void listen(std::function<void()> on_reports) override { on_reports_ = std::move(on_reports); }
  void accept(std::vector<model::Order>& orders) override { exchange_.accept(orders); }
  void take_reports(std::vector<model::Report>& reports) override {
    exchange_.take_reports(reports);
  }
  void flush() override { carry_out(exchange_.take_effects()); }

  void check(const v1::Command& command) const override { check_command(command, welcome()); }
  void prepare(const config::Settings& settings) override {
    exchange_.add_plugins(load_plugins(settings));
    // The fleet's server may know only of an earlier value, so it is never raised.
    kill_grace_ = std::min(kill_grace_.load(), settings.kill_grace);
  }

  std::vector<WorkerTrouble> worker_troubles(Duration patience) override {
    if (patience > Duration::zero()) {
      const auto settled = std::make_shared<std::promise<void>>();
      const std::future<void> future = settled->get_future();
      asio::post(io_, [this, settled] {
        obey_orders();
        groups_.when_settled(settled);
      });
      future.wait_for(patience);
    }
    return groups_.troubles();
  }

  Cleanup peek(AttemptId id, std::optional<std::uint64_t> larger_than,
               std::function<void(OutputSoFar)> on_output) override {
    const Peeks::Key key{id, ++peeks_made_};
    asio::post(io_, [this, key, larger_than, on_output = std::move(on_output)]() mutable {
      peeks_.add(key, std::move(on_output));
      if (!groups_.peek(key.first, larger_than)) commands_.peek(key.first, larger_than);
    });
    return Cleanup([this, key] { asio::post(io_, [this, key] { peeks_.remove(key); }); });
  }

  void upload_output_to(output::Archive& archive) override {
    uploads_.emplace(io_, state_dir_, archive);
  }

  void run_program(Program program) override {
    asio::post(
        io_, [this, program = std::move(program)]() mutable { programs_.run(std::move(program)); });
  }

  void remove_output(AttemptId last) override {
    std::error_code ignored;
    for (std::uint32_t number = 1; number <= last.number; ++number) {
      std::filesystem::remove_all(output::folder_of(state_dir_, last.task, number), ignored);
    }
  }

  std::set<AttemptId> held() const override {
    std::set<AttemptId> ids;
    for (const keeper::Key& key : welcome().held()) {
      if (key.task() != 0) ids.insert({key.task(), static_cast<std::uint32_t>(key.attempt())});
    }
    return ids;
  }

  bool has_begun(const std::string& pool, AttemptId id) override {
    return begun_log_.contains(pool, id);
  }

  model::Outcome salvage(AttemptId id) override {
    const auto folder = output::folder_of(state_dir_, id.task, id.number);
    model::Outcome outcome{.output_size = output::measure(folder),
                           .output_file_bytes = output::bytes_on_disk(folder)};
    if (uploads_ && outcome.output_file_bytes > 0) uploads_->upload(id, outcome);
    return outcome;
  }

 private:
  // On any thread.
  void carry_out(Exchange::Effects effects) {
    if (effects.calls.size() > kMostCallsStartedInline) {
      asio::post(io_, [this, calls = std::move(effects.calls)] { start_threads(calls); });
    } else {
      start_threads(effects.calls);
    }
    if (effects.wake_node_thread) asio::post(io_, [this] { obey_orders(); });
    if (effects.report_soon) asio::post(io_, [this] { report_later(); });
    if (effects.report_now) on_reports_();
  }

  void start_threads(const std::vector<NativeCall*>& calls) {
    for (NativeCall* call : calls) native_threads_.execute([this, call] { run_native(*call); });
  }

  // On a thread of the pool, for as long as the slot's next task is native too.
  void run_native(NativeCall& call) {
    model::Time start = model::Clock::now();
    for (bool goes_on = true; goes_on;) {
      const std::optional<model::Outcome> failure = begun_log_.add(call.assignment);
      model::report::Ended ended =
          failure ? model::report::Ended{call.assignment.id.task, start, *failure}
                  : call.run(start);
      if (call.assignment.may_be_retried) return end_leased(call, std::move(ended));
      start = ended.time;
      Exchange::Effects effects = exchange_.end(call, std::move(ended), goes_on);
      const bool takes_time = effects.report_now;
      carry_out(std::move(effects));
      if (takes_time) start = model::Clock::now();
    }
  }

  void end_leased(NativeCall& call, model::report::Ended ended) {
    asio::post(io_, [this, &call, ended = std::move(ended)]() mutable {
      lease_.on_end(call.assignment.id, ended);
      bool goes_on = false;
      carry_out(exchange_.end(call, std::move(ended), goes_on));
      if (goes_on) start_threads({&call});
    });
  }

  // The rest run on the node's thread.
  void report_later() {
    report_timer_.expires_after(kLongestGathering);
    report_timer_.async_wait([this](const asio::error_code&) {
      exchange_.report_timer_fired();
      on_reports_();
    });
  }

  void end(const Assignment& assignment, model::report::Ended ended) {
    lease_.on_end(assignment.id, ended);
    if (!uploads_ || !assignment.is_durable || ended.outcome.output_file_bytes == 0) {
      return carry_out(exchange_.end(assignment, std::move(ended)));
    }
    uploads_->upload_then(assignment.id, ended.outcome, [this, assignment, ended]() mutable {
      carry_out(exchange_.end(assignment, std::move(ended)));
    });
  }

  void obey_orders() {
    const std::vector<model::Order> orders = exchange_.take_orders();
    // The lease is read after the orders. A Start follows its renewal, so it then never meets the
    // older lease, which may be over.
    if (const keeper::BootTime end = lease_end_; end != kNoLease) lease_.renew(end, kill_grace_);
    for (const model::Order& next : orders) {
      std::visit([this](const auto& order) { obey(order); }, next);
    }
  }

  void obey(const order::Start& order) {
    const Assignment& assignment = order.assignment;
    if (!assignment.spec->is_call()) {
      commands_.start(assignment);
    } else if (assignment.may_be_retried) {
      lease_.admit(assignment);
    } else {
      begin_call(assignment);
    }
  }

  void begin_call(const Assignment& assignment) {
    if (assignment.spec->handler() == config::kSleep) {
      sleeps_.start(assignment);
    } else if (NativeCall* call = exchange_.add_native(assignment)) {
      start_threads({call});
    } else {
      groups_.start(assignment);
    }
  }

  void obey(const order::Stop& order) {
    commands_.stop(order.id, order.cause);
    stop_call(order.id, order.cause);
  }

  void stop_call(AttemptId id, model::StopCause cause) {
    lease_.withdraw(id, cause);
    exchange_.stop_native(id, cause);
    sleeps_.stop(id, cause);
    groups_.stop(id, cause);
  }

  void report(model::Report report) {
    if (const auto* declined = std::get_if<model::report::Declined>(&report)) {
      lease_.on_declined(declined->task);
    }
    carry_out(exchange_.report(std::move(report)));
  }

  void obey(const order::Release& order) { commands_.release(order.id); }
  void obey(const order::Configure& order) { groups_.configure(order.pool); }
  void obey(const order::Prestart& order) { groups_.prestart(order.pool, order.slots); }
  void obey(const order::Shrink& order) { groups_.shrink(order.pool, order.slots); }
  void obey(const order::Roll& order) { rolls_.obey(order); }
  // The exchange keeps these two to itself.
  void obey(const order::Reserve& /*order*/) {}
  void obey(const order::Recall& /*order*/) {}

  const std::filesystem::path state_dir_;
  std::function<void()> on_reports_;  // Set before there is anything to report.
  Exchange exchange_;
  BegunLog begun_log_{state_dir_ / "begun"};
  std::atomic<std::uint64_t> peeks_made_{0};
  std::atomic<keeper::BootTime> lease_end_{kNoLease};
  std::atomic<Duration> kill_grace_{kLongestDuration};
  asio::io_context io_{1};
  asio::executor_work_guard<asio::io_context::executor_type> keep_running_{io_.get_executor()};

  // Only the node's thread touches these.
  const OnEnd on_end_ = [this](const Assignment& assignment, model::report::Ended ended) {
    end(assignment, std::move(ended));
  };
  std::optional<Uploads> uploads_;  // Set before there is anything to report.
  KeeperLink keeper_;
  Accounts accounts_{io_, state_dir_};
  Peeks peeks_;
  Programs programs_{io_, keeper_, accounts_};
  Devices devices_{io_};
  AbsentUsers absent_users_{io_, [this](model::Report news) { report(std::move(news)); }};
  Commands commands_{keeper_, accounts_, absent_users_, devices_, peeks_, state_dir_, on_end_};
  Sleeps sleeps_{io_, begun_log_, on_end_};
  Rolls rolls_{[this](model::Report news) { report(std::move(news)); }};
  WorkerGroups groups_{{io_, keeper_, accounts_, devices_, peeks_, begun_log_, rolls_, on_end_,
                        [this](model::Report news) { report(std::move(news)); }}};
  Lease lease_{io_,
               keeper_,
               {[this](const Assignment& call) { begin_call(call); },
                [this](AttemptId id, model::StopCause cause) { stop_call(id, cause); }, on_end_}};
  asio::steady_timer report_timer_{io_};

  ThreadPool native_threads_{
      kNativeThreads,
      {.name = "native", .thread_start_failed = &log_thread_failure, .spin = kSpin}};
  std::thread thread_{[this] {
    pthread_setname_np(pthread_self(), "node");
    io_.run();
  }};
};

}  // namespace

std::unique_ptr<LocalNode> LocalNode::connect(Fd channel, const keeper::Hello& hello) {
  return std::make_unique<Machine>(std::move(channel), hello);
}

}  // namespace poold::node
