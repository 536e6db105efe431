#include "node/peeks.h"

namespace poold::node {

void Peeks::add(Key key, std::function<void(OutputSoFar)> on_output) {
  waiting_.emplace(key, std::move(on_output));
}

bool Peeks::is_followed(model::AttemptId id) const {
  const auto first = waiting_.lower_bound({id, 0});
  return first != waiting_.end() && first->first.first == id;
}

void Peeks::answer(model::AttemptId id, const OutputSoFar& output) {
  while (is_followed(id)) waiting_.extract(waiting_.lower_bound({id, 0})).mapped()(output);
}

}  // namespace poold::node
