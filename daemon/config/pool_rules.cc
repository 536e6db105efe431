#include "config/pool_rules.h"

#include <fmt/format.h>
#include <sched.h>

#include "api/resources.h"
#include "api/values.h"
#include "common/text.h"

namespace poold::config {
namespace {

void require(bool holds, const std::string& complaint) {
  if (!holds) throw std::invalid_argument(complaint);
}

Policy to_policy(v1::Policy policy) {
  switch (policy) {
    case v1::POLICY_ABORT: return Policy::kAbort;
    case v1::POLICY_CALLER_RUNS: return Policy::kCallerRuns;
    case v1::POLICY_DISCARD: return Policy::kDiscard;
    case v1::POLICY_DISCARD_OLDEST: return Policy::kDiscardOldest;
    default: throw std::invalid_argument("policy is not a known one");
  }
}

void validate_scheduling(const v1::PoolConfig& config) {
  constexpr std::uint32_t kHighestRateCount = 1'000'000;
  constexpr std::chrono::days kLongestRatePeriod(30);
  require(!config.has_sizing() || config.sizing() == v1::SIZING_FIXED ||
              config.sizing() == v1::SIZING_AUTO,
          "sizing is not a known one");
  const v1::Rate& rate = config.key_rate();
  require(rate.count() <= kHighestRateCount,
          fmt::format("the count of key_rate is above {}", kHighestRateCount));
  const Duration period = to_duration(rate.period());
  require(is_valid(rate.period()) && period <= kLongestRatePeriod &&
              (period > Duration::zero() || rate.count() == 0),
          fmt::format("the period of key_rate must be above zero and at most {} days",
                      kLongestRatePeriod.count()));
}

}  // namespace

std::uint32_t usable_cpus() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
}

v1::PoolConfig overlaid(v1::PoolConfig base, const v1::PoolConfig& changes) {
  // Merging alone would blend an old duration or environment with the new one.
  std::vector<const google::protobuf::FieldDescriptor*> changed;
  v1::PoolConfig::GetReflection()->ListFields(changes, &changed);
  for (const auto* field : changed) v1::PoolConfig::GetReflection()->ClearField(&base, field);
  base.MergeFrom(changes);
  return base;
}

std::uint32_t default_auto_max(const Limits& limits) {
  constexpr std::uint64_t kWorkersPerCpu = 32;
  return std::min(kWorkersPerCpu * usable_cpus(), limits.max_workers);
}

v1::PoolConfig with_defaults(const v1::PoolConfig& given, const Limits& limits) {
  v1::PoolConfig defaults;
  defaults.set_core(given.has_max() ? std::min(usable_cpus(), given.max()) : usable_cpus());
  defaults.set_max(given.core() > 0 ? given.core() : usable_cpus());
  if (given.sizing() == v1::SIZING_AUTO) {
    defaults.set_max(std::max(defaults.max(), default_auto_max(limits)));
  }
  defaults.set_queue(10'000);
  defaults.mutable_keep_alive()->set_seconds(60);
  defaults.set_policy(v1::POLICY_ABORT);
  defaults.set_allow_core_timeout(false);
  defaults.set_growth(v1::GROWTH_QUEUE_FIRST);
  defaults.set_durable(true);
  defaults.set_retries(0);
  return overlaid(defaults, given);
}

void validate(const v1::PoolConfig& config, const Limits& limits) {
  require(
      config.max() <= limits.max_workers,
      fmt::format("max ({}) is above limits.max_workers ({})", config.max(), limits.max_workers));
  require(config.has_queue() || config.unbounded_queue(), "unbounded_queue can only be true");
  require(is_valid(config.keep_alive()), "keep_alive must be from zero to 100 years");
  require(is_valid(config.timeout()), "timeout must be from zero to 100 years");
  require(config.retries() <= kMostRetries, fmt::format("retries is above {}", kMostRetries));
  require(config.start_ahead() <= kMostStartsAhead,
          fmt::format("start_ahead is above {}", kMostStartsAhead));
  require(config.growth() == v1::GROWTH_QUEUE_FIRST || config.growth() == v1::GROWTH_THREADS_FIRST,
          "growth is not a known one");
  const std::string& cwd = config.cwd();
  require(cwd.empty() || (cwd[0] == '/' && cwd.find('\0') == std::string::npos && is_utf8(cwd)),
          "cwd must be an absolute path in UTF-8");
  require(config.ByteSizeLong() <= limits.max_spec_bytes,
          "the settings are larger than limits.max_spec_bytes");
  for (const auto& [name, value] : config.env().variables()) validate_variable(name, value);
  require(checked_amounts(config.resources().amounts()).size() <= kMostNeeds,
          fmt::format("resources has more than {} names", kMostNeeds));
  validate_scheduling(config);
  to_thread_pool_config(config).validate();
}

PoolConfig to_thread_pool_config(const v1::PoolConfig& config) {
  return {.core = config.core(),
          .max = config.max(),
          .queue = config.unbounded_queue() ? PoolConfig::kUnbounded : config.queue(),
          .keep_alive = to_duration(config.keep_alive()),
          .policy = to_policy(config.policy()),
          .allow_core_timeout = config.allow_core_timeout(),
          .growth = config.growth() == v1::GROWTH_THREADS_FIRST ? Growth::kThreadsFirst
                                                                : Growth::kQueueFirst};
}

void validate_variable(const std::string& name, const std::string& value) {
  if (name.empty() || name.find_first_of(std::string_view("=\0", 2)) != std::string::npos) {
    throw std::invalid_argument("'" + printable(name) + "' cannot name an environment variable");
  }
  if (value.find('\0') != std::string::npos) {
    throw std::invalid_argument("the environment variable " + name + " contains NUL");
  }
}

}  // namespace poold::config
