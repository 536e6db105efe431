#pragma once

#include <deque>
#include <map>

#include "node/node.h"

namespace poold::testing {

// A report that names its own attempt: `total` is the task's id, and `done` the attempt's number.
model::report::Progressed progress_of(model::AttemptId id);

// What a failed attempt says about trying again.
enum class Failure { kPlain, kPermanent, kTryLater, kExitCode };
inline constexpr int kExitCodeOfFailure = 3;
inline constexpr std::string_view kReasonOfPermanentFailure = "for good";

void describe_failure(Failure failure, model::report::Ended& ended);

// A node whose every move is the test's: orders wait until it obeys them, and attempts run until it
// ends them. Like the real one, it keeps commands through a crash of the server.
class FakeNode : public node::Node {
 public:
  struct Attempt {
    std::string pool;
    std::string handler;  // Empty for a command.
    bool holds_slot = true;
    model::StopCause stop_cause = model::StopCause::kNone;
    bool is_attached = true;  // The present server has asked for it.
    model::Grants grants;
    bool is_leased = false;
  };
  // What a machine keeps when its server process ends.
  struct Machine {
    std::uint64_t keeper_id = 0;
    std::map<model::AttemptId, Attempt> commands;
    std::map<model::AttemptId, model::report::Ended> exits;
    std::set<model::AttemptId> begun_ahead;
  };

  // `on_begin` is told of each attempt that really begins.
  explicit FakeNode(std::function<void(const model::Assignment&)> on_begin = {})
      : on_begin_(std::move(on_begin)) {}

  // False if there was none.
  bool obey_an_order();
  void end(model::AttemptId id, v1::TaskState state, model::Time now, Duration run_time,
           Failure failure = Failure::kPlain);
  // Does nothing for a command.
  void report_progress(model::AttemptId id);
  // From now on it declines the handler's calls, or no longer does.
  void set_broken(const std::string& pool, const std::string& handler, bool is_broken);
  void lose_server();
  void lose_power();
  // Ends its server, and stands for the other machine from now on.
  void swap_machine(Machine& other);

  model::NodeFacts facts() const override { return {keeper_id_}; }
  void accept(std::vector<model::Order>& given) override;
  void take_reports(std::vector<model::Report>& taken) override;
  std::set<model::AttemptId> held() const override;
  bool has_begun(const std::string&, model::AttemptId id) override {
    return begun_ahead_.contains(id);
  }
  model::Outcome salvage(model::AttemptId) override { return {}; }

  // It has no threads, handlers or output.
  void listen(std::function<void()>) override {}
  void close() override {}
  void flush() override {}
  void upload_output_to(output::Archive&) override {}
  void check(const v1::Command&) const override {}
  void prepare(const config::Settings&) override {}
  std::vector<node::WorkerTrouble> worker_troubles(Duration) override { return {}; }
  Cleanup peek(model::AttemptId, std::optional<std::uint64_t>,
               std::function<void(node::OutputSoFar)>) override {
    return {};
  }
  void run_program(node::Program) override {}
  void remove_output(model::AttemptId) override {}

  std::deque<model::Order> orders;
  std::deque<model::Report> reports;
  std::map<model::AttemptId, Attempt> running;

 private:
  void obey(const model::order::Start& order);
  void obey(const model::order::Reserve& order);
  void obey(const model::order::Recall& order);
  void obey(const model::order::Stop& order);
  void obey(const model::order::Release& order);
  void obey(const model::order::Roll& order) {
    reports.emplace_back(model::report::Rolled{order.id});
  }
  void obey(const auto& /*order about warm workers*/) {}

  const std::function<void(const model::Assignment&)> on_begin_;
  std::uint64_t keeper_id_ = 1;
  std::map<std::string, std::deque<model::Assignment>> reserved_;
  std::map<model::AttemptId, model::report::Ended> exits_;  // Of commands, until released.
  std::set<model::AttemptId> begun_ahead_;
  std::set<std::pair<std::string, std::string>> broken_;
};

}  // namespace poold::testing
