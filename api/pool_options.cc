#include "api/pool_options.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/format.h>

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

void set_workers(Config& config, Text text) {
  config.set_core(parse_count(text));
  config.set_max(config.core());
}

void set_key_rate(Config& config, Text text) {
  v1::Rate& rate = *config.mutable_key_rate();
  rate.Clear();
  if (text == "0") return;
  const std::size_t slash = text.find('/');
  if (slash == Text::npos || slash + 1 == text.size()) {
    throw std::invalid_argument(
        fmt::format("'{}' is not a rate; write it like 10/m or 100/15m, or 0 for none", text));
  }
  rate.set_count(parse_count(text.substr(0, slash)));
  const std::string period(text.substr(slash + 1));
  set_time(rate.mutable_period(),
           parse_duration(absl::ascii_isalpha(period[0]) ? "1" + period : period));
}

constexpr PoolOption kOptions[] = {
    {"workers", "N", "A fixed number of workers: core and max together", &set_workers},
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
    {"sizing", "fixed|auto", "With auto, it moves between core and max as the machine allows",
     [](Config& c, Text text) { c.set_sizing(parse_word<v1::Sizing>(text)); }},
    {"key_limit", "N", "The most running tasks with one key; 0 is no limit",
     [](Config& c, Text text) { c.set_key_limit(parse_count(text)); }},
    {"key_rate", "N/DURATION", "The most starts for one key, as in 10/m; 0 is no limit",
     &set_key_rate},
    {"key_queue", "N", "The most unstarted tasks with one key; 0 is no limit",
     [](Config& c, Text text) { c.set_key_queue(parse_count(text)); }},
    {"fair_share", "true|false", "Whether the owner with the smallest share goes next",
     [](Config& c, Text text) { c.set_fair_share(parse_bool(text)); }},
    {"owner_quota", "N", "The most unfinished tasks of one owner; 0 is no limit",
     [](Config& c, Text text) { c.set_owner_quota(parse_count(text)); }},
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

void PoolOptionReader::read(const PoolOption& option, std::string_view text) {
  has_workers_ |= option.key == "workers";
  has_core_or_max_ |= option.key == "core" || option.key == "max";
  if (has_workers_ && has_core_or_max_) {
    throw std::invalid_argument("workers sets both core and max, so give either it or those");
  }
  option.set(config_, text);
}

}  // namespace poold
