#pragma once

#include <set>

#include "fleet/wire.h"

// The engine's orders, onto the wire and off it.
namespace poold::fleet {

// For one stream.
class OrderWriter {
 public:
  void add(const model::Order& order, wire::Orders& batch);

 private:
  void write(const model::order::Start& order, wire::Orders& batch);
  void write(const model::order::Configure& order, wire::Orders& batch);
  static void write(const model::order::Stop& order, wire::Orders& batch);
  static void write(const model::order::Release& order, wire::Orders& batch);
  static void write(const model::order::Prestart& order, wire::Orders& batch);
  static void write(const model::order::Shrink& order, wire::Orders& batch);
  static void write(const model::order::Roll& order, wire::Orders& batch);
  // The engine gives a remote node neither of these.
  static void write(const model::order::Reserve& /*order*/, wire::Orders& /*batch*/) {}
  static void write(const model::order::Recall& /*order*/, wire::Orders& /*batch*/) {}

  std::set<std::string> configured_;  // Pools.
};

// These throw std::invalid_argument if the node cannot make sense of the order.
v1::TaskSpec spec_of(const wire::Start& start);
model::Owner owner_of(const wire::Start& start);
model::Assignment assignment_of(const wire::Start& start, const model::Spec& spec,
                                model::ProfilePtr pool);

}  // namespace poold::fleet
