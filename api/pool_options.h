#pragma once

#include <span>
#include <string>
#include <string_view>

#include "poold/v1/pool.pb.h"

namespace poold {

// One setting of a pool, as a key of the configuration file and a flag of both programs.
struct PoolOption {
  std::string_view key;
  std::string_view value_name;
  std::string_view help;
  // Throws std::invalid_argument.
  void (*set)(v1::PoolConfig& config, std::string_view text);

  std::string flag() const;
};

std::span<const PoolOption> pool_options();

}  // namespace poold
