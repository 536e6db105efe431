#pragma once

#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "common/cleanup.h"
#include "model/assignment.h"

namespace poold::output {
class Archive;
}

namespace poold::node {

// How much a running attempt has printed.
struct OutputSoFar {
  std::uint64_t size = 0;
  std::string small_log;  // If empty, the log is in its folder.
};

// Why a pool's workers of some handler cannot start.
struct WorkerTrouble {
  std::string pool;
  std::string text;
};

// A process that is not a task.
struct Program {
  std::vector<std::string> argv;
  std::filesystem::path cwd;
  std::map<std::string, std::string> env;
  std::string input;
  Duration timeout{};
  Duration kill_grace{};
  // Called on any thread, with no lock held. `failure` is empty if it exited with code 0.
  std::function<void(const std::string& failure, const std::string& last_line)> on_end;
};

// A place where attempts run. It starts, stops and reports them without holding a thread for each,
// and users, paths and output files are its business. Thread-safe.
class Node {
 public:
  virtual ~Node() = default;

  virtual model::NodeFacts facts() const = 0;
  // `on_reports` is called on any thread, with no lock held, when there are some to take.
  virtual void listen(std::function<void()> on_reports) = 0;

  // Returns once no thread will call `on_reports` again, so it waits for native calls.
  virtual void close() = 0;

  // These two touch only memory, so they may be called under the engine's lock. That keeps orders
  // and reports in sequence. The first empties `orders`, and the second fills an empty `reports`.
  virtual void accept(std::vector<model::Order>& orders) = 0;
  virtual void take_reports(std::vector<model::Report>& reports) = 0;
  // Sets the accepted orders going. Never blocks, but call it without the engine's lock.
  virtual void flush() = 0;

  // Throws a Refusal if the command asks for what this node cannot do.
  virtual void check(const v1::Command& command) const = 0;
  // Gets ready for the settings' handlers. Blocks, and throws std::invalid_argument.
  virtual void prepare(const config::Settings& settings) = 0;
  // First waits for the workers that are starting, but no longer than `patience`.
  virtual std::vector<WorkerTrouble> worker_troubles(Duration patience) = 0;

  // Asks now, or for when the output is larger than `larger_than`. `on_output` is called at most
  // once, perhaps early, on any thread. An attempt that has ended may never answer.
  virtual Cleanup peek(model::AttemptId id, std::optional<std::uint64_t> larger_than,
                       std::function<void(OutputSoFar)> on_output) = 0;

  // From now on a durable attempt's end is reported only once its output files are in the archive
  // too. Call it before recovery.
  virtual void upload_output_to(output::Archive& archive) = 0;
  // As the daemon's user. It ends with the server. Never blocks.
  virtual void run_program(Program program) = 0;

  // Of the attempts up to this one. Blocks.
  virtual void remove_output(model::AttemptId last) = 0;

  // For recovery, before listen(). These may block.
  // The commands of earlier servers that it holds.
  virtual std::set<model::AttemptId> held() const = 0;
  // Whether a call that was assigned with `is_ahead_of_store`, under this keeper, has begun.
  virtual bool has_begun(const std::string& pool, model::AttemptId id) = 0;
  // What is left of the output of an attempt that was lost.
  virtual model::Outcome salvage(model::AttemptId id) = 0;
};

}  // namespace poold::node
