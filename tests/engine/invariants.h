#pragma once

#include <fmt/format.h>

#include <map>
#include <stdexcept>

#include "engine/world.h"

namespace poold::testing {

template <class... Values>
void expect(bool holds, fmt::format_string<Values...> complaint, Values&&... values) {
  if (!holds) throw std::logic_error(fmt::format(complaint, std::forward<Values>(values)...));
}

// What must hold of the engine's state after every step. Throws std::logic_error.
class Invariants {
 public:
  void check(World& world);
  // Recovery may fill pools beyond their bounds, and so may calls that are given back.
  void allow_excess() { before_.clear(); }

 private:
  struct Load {
    std::size_t active;
    std::size_t queued;
  };

  void check_bounds(const World& world, const engine::Pool& pool);

  std::map<std::string, Load> before_;
};

}  // namespace poold::testing
