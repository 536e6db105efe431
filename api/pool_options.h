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
  void (*set)(v1::PoolConfig& config, std::string_view text);

  std::string flag() const;
};

std::span<const PoolOption> pool_options();

// Takes the options of one table or one command line into a configuration.
class PoolOptionReader {
 public:
  explicit PoolOptionReader(v1::PoolConfig& config) : config_(config) {}

  // Throws std::invalid_argument for a bad value, or an option that contradicts an earlier one.
  void read(const PoolOption& option, std::string_view text);

 private:
  v1::PoolConfig& config_;
  bool has_workers_ = false;
  bool has_core_or_max_ = false;
};

}  // namespace poold
