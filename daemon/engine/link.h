#pragma once

#include <deque>
#include <string>

#include "engine/mailbox.h"

namespace poold::engine {

// One connection of a remote node, and the orders that have not been sent on it. It is woken when
// there are some, and when it is cut. Part of the engine's state.
struct Link : Waiter {
  struct Order {
    model::Order order;  // Never a Reserve or a Recall.
    // These two keep a Start's spec alive.
    TaskPtr task;
    std::shared_ptr<const model::Revision> revision;
  };

  std::string node;  // For any thread.
  std::deque<Order> orders;
  bool can_roll = false;  // As in the greeting.
  bool is_cut = false;    // Nothing more is taken from it or given to it.
};

using LinkPtr = std::shared_ptr<Link>;

}  // namespace poold::engine
