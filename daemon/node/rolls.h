#pragma once

#include <functional>
#include <list>

#include "common/cleanup.h"
#include "model/assignment.h"

namespace poold::node {

// Passes an order::Roll to every worker group of its handler, and answers it once they all have.
// For the node's thread.
class Rolls {
 public:
  // `failure` is empty if no old worker is left.
  using Done = std::function<void(const std::string& failure)>;
  using Begin = std::function<void(Done)>;

  explicit Rolls(std::function<void(model::Report)> report) : report_(std::move(report)) {}

  // For as long as the result is held, each roll of the handler calls `begin`.
  Cleanup subscribe(std::string handler, Begin begin);
  void obey(const model::order::Roll& order);

 private:
  const std::function<void(model::Report)> report_;
  std::list<std::pair<std::string, Begin>> groups_;
};

}  // namespace poold::node
