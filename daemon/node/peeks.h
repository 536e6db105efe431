#pragma once

#include <functional>
#include <map>

#include "node/node.h"

namespace poold::node {

// Those who wait to hear how much a running attempt has printed. For the node's thread.
class Peeks {
 public:
  using Key = std::pair<model::AttemptId, std::uint64_t>;  // With a number of the peek's own.

  void add(Key key, std::function<void(OutputSoFar)> on_output);
  void remove(Key key) { waiting_.erase(key); }

  bool is_followed(model::AttemptId id) const;
  // Answers and removes all of the attempt's.
  void answer(model::AttemptId id, const OutputSoFar& output);

 private:
  std::map<Key, std::function<void(OutputSoFar)>> waiting_;
};

}  // namespace poold::node
