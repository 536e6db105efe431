#pragma once

#include <string>

#include "config/settings.h"
#include "pool/pool_config.h"

// What a pool's settings mean, whether they come from the file or the API.
namespace poold::config {

inline constexpr std::uint32_t kMostRetries = 1000;
inline constexpr std::uint32_t kMostStartsAhead = 1024;

std::uint32_t usable_cpus();

// `base` with each field that `changes` sets replaced.
v1::PoolConfig overlaid(v1::PoolConfig base, const v1::PoolConfig& changes);

v1::PoolConfig with_defaults(const v1::PoolConfig& given, const Limits& limits = {});
// The max of a pool that sizes itself, if it is given none.
std::uint32_t default_auto_max(const Limits& limits);

// These take a configuration that has its defaults. They throw std::invalid_argument.
void validate(const v1::PoolConfig& config, const Limits& limits);
PoolConfig to_thread_pool_config(const v1::PoolConfig& config);

void validate_variable(const std::string& name, const std::string& value);

}  // namespace poold::config
