#pragma once

#include <deque>
#include <map>

#include "fleet/executor.h"
#include "fleet/wire.h"
#include "node/node.h"
#include "output/reader.h"

namespace poold::fleet {

// A node's answers to the server's requests for output. For the loop's thread, and it lives as long
// as the process.
class OutputReads {
 public:
  // `wake` is called when there are answers to take.
  OutputReads(Executor& executor, node::Node& node, std::filesystem::path state_dir,
              std::function<void()> wake);

  // `whole` is the attempt's output if it has ended.
  void add(const wire::Read& read, const std::optional<node::OutputSoFar>& whole);
  void cancel(std::uint64_t read_id);
  void on_end(model::AttemptId id, const node::OutputSoFar& whole);
  // The stream has ended.
  void clear();

  // False if there is none.
  bool take_answer(wire::Reports& batch);

 private:
  struct Request {
    wire::Read read;
    Cleanup peek;
    std::optional<node::OutputSoFar> output;  // Set once it is due.
  };
  using RequestPtr = std::shared_ptr<Request>;

  void peek(const RequestPtr& request);
  void offer(const RequestPtr& request, const node::OutputSoFar& output);
  void read_some();

  Executor& executor_;
  node::Node& node_;
  const std::filesystem::path state_dir_;
  const std::function<void()> wake_;
  std::map<std::uint64_t, RequestPtr> open_;
  std::deque<std::weak_ptr<Request>> due_;
  std::size_t being_read_ = 0;
  std::deque<wire::Excerpt> answers_;
};

}  // namespace poold::fleet
