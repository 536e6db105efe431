#include "api/pool_options.h"

#include <absl/strings/match.h>

#include "api/values.h"

namespace poold {
namespace {

using Config = v1::PoolConfig;
using Text = std::string_view;

void set_queue(Config& config, Text text) {
  if (absl::EqualsIgnoreCase(std::string(text), "unbounded")) {
    config.set_unbounded_queue(true);
  } else {
    config.set_queue(parse_count(text));
  }
}

constexpr PoolOption kOptions[] = {
    {"core", "N", "Workers that stay when idle",
     [](Config& c, Text text) { c.set_core(parse_count(text)); }},
    {"max", "N", "The most workers", [](Config& c, Text text) { c.set_max(parse_count(text)); }},
    {"queue", "N|unbounded", "Queue capacity; 0 is direct hand-off", &set_queue},
    {"keep_alive", "DURATION", "How long a worker above core may be idle",
     [](Config& c, Text text) { set_time(c.mutable_keep_alive(), parse_duration(text)); }},
    {"policy", "NAME", "When saturated: abort, caller_runs, discard or discard_oldest",
     [](Config& c, Text text) { c.set_policy(parse_word<v1::Policy>(text)); }},
    {"allow_core_timeout", "true|false", "Whether idle core workers leave too",
     [](Config& c, Text text) { c.set_allow_core_timeout(parse_bool(text)); }},
    {"growth", "NAME", "queue_first or threads_first",
     [](Config& c, Text text) { c.set_growth(parse_word<v1::Growth>(text)); }},
    {"durable", "true|false", "Whether tasks are stored on disk",
     [](Config& c, Text text) { c.set_durable(parse_bool(text)); }},
    {"start_ahead", "N", "Starts to store in advance for each worker; a power cut interrupts them",
     [](Config& c, Text text) { c.set_start_ahead(parse_count(text)); }},
    {"timeout", "DURATION", "Default time limit of an attempt; 0 is none",
     [](Config& c, Text text) { set_time(c.mutable_timeout(), parse_duration(text)); }},
    {"retries", "N", "Default number of retries",
     [](Config& c, Text text) { c.set_retries(parse_count(text)); }},
    {"output_limit", "SIZE", "Default limit on the output kept",
     [](Config& c, Text text) { c.set_output_limit(parse_size(text)); }},
    {"cwd", "DIR", "Working directory of commands that name none",
     [](Config& c, Text text) { c.set_cwd(std::string(text)); }},
};

}  // namespace

std::string PoolOption::flag() const {
  std::string flag = "--" + std::string(key);
  std::replace(flag.begin(), flag.end(), '_', '-');
  return flag;
}

std::span<const PoolOption> pool_options() { return kOptions; }

}  // namespace poold
