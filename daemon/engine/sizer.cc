#include "engine/sizer.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

namespace poold::engine {
namespace {

// Shares of all memory. Growth aims to leave the first, and below the second the pool shrinks.
constexpr double kMemoryToLeave = 0.15;
constexpr double kShortMemory = 0.10;
constexpr double kHighMemoryPressure = 0.10;

// Above the first there is too little left to gain, and above the second tasks only queue for CPUs.
constexpr double kBusyCpu = 0.96;
constexpr double kFullCpu = 0.985;
constexpr double kHighCpuPressure = 0.98;
constexpr double kHighIoPressure = 0.5;
// Cuts start small, as a load that mostly sleeps is just past its best size, and then rise.
constexpr double kFirstCut = 0.04;
constexpr double kLargestCut = 0.5;

// In seconds.
constexpr double kBeforeFirstCut = 1.5;  // Tasks that start together compute in bursts.
constexpr double kBetweenCuts = 0.5;
constexpr double kShortestWindow = 1;
constexpr double kDemandWindow = 2;
// Short enough that a bottleneck's end is soon noticed.
constexpr double kRestAfterNoGain = 6;

// With fewer ends than this in a window, one doubling without gain may be chance.
constexpr double kManyEnds = 16;
// Tasks that take this many times as long as they did may be waiting for each other.
constexpr double kSlowDown = 3;

void remember(std::span<double> latest, double value) {
  std::shift_right(latest.begin(), latest.end(), 1);
  latest.front() = value;
}

double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

}  // namespace

void Sizer::update(const MachineReading& machine, const PoolReading& pool) {
  take_in(machine, pool);
  if (yield_memory() || yield_cpu() || follow_demand() || await_shrinking()) return;
  if (reason_ == Reason::kNoBacklog) reason_ = Reason::kMeasuring;
  window_.seconds += machine.seconds;
  window_.completed += static_cast<double>(pool.completed);
  window_.cpu_seconds += machine.cpu_use * machine.seconds;
  if (window_.seconds >= kShortestWindow && !grow_unmeasured()) measure();
}

void Sizer::take_in(const MachineReading& machine, const PoolReading& pool) {
  const bool has_new_bounds = target_ == 0 || pool.core != pool_.core || pool.max != pool_.max;
  machine_ = machine;
  pool_ = pool;
  if (has_new_bounds) {
    resize(target_, Reason::kNoBacklog);
    forget_measurements();
  }
  remember(cpu_uses_, machine.cpu_use);
  remember(cpu_pressures_, machine.cpu_pressure);
  memory_at_rest_ = std::max(pool.active == 0 ? 0 : memory_at_rest_, machine.available_memory);
  // All memory taken since the pool was last idle is assumed to be in use by its tasks.
  remember(memory_per_task_,
           (memory_at_rest_ - machine.available_memory) / std::max(pool.active, 1U));
  seconds_to_cut_ -= machine.seconds;
  seconds_to_rest_ -= machine.seconds;
  seconds_without_end_ += machine.seconds;
  if (pool.completed > 0 && std::exchange(has_grown_unmeasured_, false)) {
    task_time_ = justified_task_time_ = seconds_without_end_;
    window_ = {target_};
  }
  if (pool.completed > 0 || pool.active == 0) seconds_without_end_ = 0;
}

bool Sizer::yield_memory() {
  if (machine_.available_memory >= kShortMemory * machine_.memory &&
      machine_.memory_pressure < kHighMemoryPressure) {
    return false;
  }
  // From the number that run, so that it goes lower only when their ends have not been enough.
  resize(std::min<double>(target_, 0.75 * pool_.active), Reason::kMemory);
  forget_measurements();
  return true;
}

bool Sizer::yield_cpu() {
  const double use = mean_of(cpu_uses_);
  // Pressure shows a limit that the readings of use miss. Alone, it may be one crowded CPU's.
  const bool is_crowded = mean_of(cpu_pressures_) >= kHighCpuPressure && use >= 0.5;
  const bool is_full = is_crowded || std::min(machine_.cpu_use, use) >= kFullCpu;
  if (!is_full) {
    seconds_to_cut_ = kBeforeFirstCut;
    // Cuts outrun the ends of long tasks. Those that still run have turned out to fit.
    if (std::exchange(next_cut_, 0) > 0) resize(std::max(target_, pool_.active), Reason::kCpu);
    if (use < kBusyCpu) return false;
  }
  // A spare worker for every other CPU fills the gaps between one task and the next.
  const double enough = std::ceil(1.5 * machine_.cpus);
  if (is_full && target_ > enough && seconds_to_cut_ <= 0) {
    const double cut = std::max(next_cut_, kFirstCut);
    resize(std::max(enough, std::round((1 - cut) * target_)), Reason::kCpu);
    next_cut_ = std::min(1.3 * cut, kLargestCut);
    seconds_to_cut_ = kBetweenCuts;
  }
  if (!follow_demand()) resize(target_, Reason::kCpu);
  forget_measurements();
  return true;
}

bool Sizer::follow_demand() {
  if (pool_.backlog > 0 && pool_.active >= target_) {
    seconds_without_backlog_ = 0;
    peak_demand_ = 0;
    return false;
  }
  resize(target_, Reason::kNoBacklog);
  peak_demand_ = std::max(peak_demand_, pool_.active);
  seconds_without_backlog_ += machine_.seconds;
  if (seconds_without_backlog_ < kDemandWindow) return true;
  // The next tasks may be of another kind, and should not find a size that was right for these.
  resize(std::min<double>(target_, std::ceil(1.25 * peak_demand_)), Reason::kNoBacklog);
  forget_measurements();
  seconds_without_backlog_ = 0;
  peak_demand_ = 0;
  return true;
}

bool Sizer::await_shrinking() {
  if (pool_.active <= target_) return false;
  if (reason_ == Reason::kMemory && size_for_memory() >= pool_.active) {
    resize(pool_.active, reason_);
  }
  window_ = {target_};
  return true;
}

bool Sizer::grow_unmeasured() {
  if (seconds_without_end_ < std::max(kShortestWindow, 2 * task_time_)) return false;
  forget_measurements();
  has_grown_unmeasured_ = true;
  machine_.io_pressure >= kHighIoPressure ? resize(target_, Reason::kDisk) : grow();
  return true;
}

void Sizer::measure() {
  // Tasks that start together end together, so a window lasts until each worker has had its turn.
  const bool is_whole = window_.completed >= target_ || window_.seconds >= 2 * task_time_;
  if (window_.completed == 0 || !is_whole) return;
  if (baseline_ && baseline_->size > target_) return judge_shrinking();
  if (baseline_ && !judge_growth()) return;
  if (!baseline_) {
    task_time_ = window_.task_time();
    if (justified_task_time_ == 0) justified_task_time_ = task_time_;
    const bool is_resting = seconds_to_rest_ > 0;
    if (proven_task_time_ == 0) proven_task_time_ = task_time_;
    const double usual = is_resting ? proven_task_time_ : justified_task_time_;
    const bool has_slowed = task_time_ > kSlowDown * usual;
    if ((is_resting || target_ == pool_.max) && has_slowed && try_fewer()) return;
    if (is_resting) return;
    baseline_ = window_;
  }
  grow();
  if (baseline_->size == target_) baseline_.reset();
}

// Returns whether to grow further. The baseline stays while the evidence is too weak to say.
bool Sizer::judge_growth() {
  const double growth = static_cast<double>(target_) / baseline_->size - 1;
  const double gain = window_.rate() / baseline_->rate() - 1;
  // Two standard deviations, were tasks to end at random, and no less than a load drifts by itself.
  const double noise =
      std::max(0.08, 2 * std::sqrt(1 / window_.completed + 1 / baseline_->completed));
  const bool is_at_max = target_ == pool_.max;
  // A gain that may be chance counts only while no run of such gains has slowed the tasks down.
  const bool is_likely = gain >= noise || ((growth >= 0.5 || is_at_max) && gain >= 0.4 * growth);
  if (gain >= std::max(noise, 0.5 * growth)) justified_task_time_ = window_.task_time();
  if (is_likely && window_.task_time() <= kSlowDown * justified_task_time_) {
    baseline_.reset();
    return true;
  }
  if (growth < 1 && !is_at_max) return true;
  if (!has_had_long_enough()) return false;
  const bool is_sure =
      std::min(window_.completed, baseline_->completed) >= kManyEnds || growth >= 3;
  if (!is_sure && 2 * target_ < pool_.max) return true;
  resize(baseline_->size, Reason::kNoGain);
  baseline_.reset();
  seconds_to_rest_ = kRestAfterNoGain;
  return false;
}

// Half the workers end half as many tasks, unless they were waiting for each other.
void Sizer::judge_shrinking() {
  const Window before = *baseline_;
  const double share = static_cast<double>(target_) / before.size;
  const bool has_lost = window_.rate() < (1 + share) / 2 * before.rate();
  if (has_lost && !has_had_long_enough()) return;
  baseline_.reset();
  if (has_lost) {
    justified_task_time_ = proven_task_time_ = before.task_time();
    return resize(before.size, before.size == pool_.max ? Reason::kAtMax : Reason::kNoGain);
  }
  task_time_ = justified_task_time_ = proven_task_time_ = window_.task_time();
  seconds_to_rest_ = kRestAfterNoGain;
  if (!try_fewer()) resize(target_, Reason::kNoGain);
}

bool Sizer::try_fewer() {
  if (target_ <= std::max(pool_.core, 1U)) return false;
  baseline_ = window_;
  resize(target_ / 2.0, Reason::kTryingFewer);
  return true;
}

void Sizer::grow() {
  if (target_ == pool_.max) return resize(target_, Reason::kAtMax);
  const std::uint32_t for_cpu = size_for_cpu();
  const std::uint32_t for_memory = size_for_memory();
  if (for_memory <= target_) return resize(target_, Reason::kMemory);
  if (for_cpu <= target_) return resize(target_, Reason::kCpu);
  const auto wanted = static_cast<double>(pool_.active + pool_.backlog);
  resize(std::min<double>(wanted, std::min(for_cpu, for_memory)), Reason::kGrowing);
}

// What would just fill the CPUs, but at least a tenth more and at most double.
std::uint32_t Sizer::size_for_cpu() const {
  const double use = std::max({0.5, mean_of(cpu_uses_), window_.cpu_seconds / window_.seconds});
  const double size = std::ceil(target_ * std::max(1.1, 1 / use));
  // Tasks that nearly fill the CPUs with two on each hardly sleep.
  const double twice_the_cpus = std::ceil(2 * machine_.cpus);
  const bool is_cpu_bound = use >= 0.9 && target_ <= twice_the_cpus;
  return static_cast<std::uint32_t>(is_cpu_bound ? std::min(size, twice_the_cpus) : size);
}

// By the tasks' recent peak, as those that have just started have yet to take their memory.
std::uint32_t Sizer::size_for_memory() const {
  const double room = memory_at_rest_ - kMemoryToLeave * machine_.memory;
  const double each = std::ranges::max(memory_per_task_);
  if (room < 0) return 0;
  return room >= each * pool_.max ? pool_.max : static_cast<std::uint32_t>(room / each);
}

void Sizer::resize(double size, Reason reason) {
  target_ = std::min(std::max({static_cast<std::uint32_t>(size), pool_.core, 1U}), pool_.max);
  reason_ = reason;
  window_ = {target_};
}

void Sizer::forget_measurements() {
  baseline_.reset();
  task_time_ = justified_task_time_ = proven_task_time_ = seconds_to_rest_ = 0;
  has_grown_unmeasured_ = false;
}

// A size on trial may pass at once, but fails only after this.
bool Sizer::has_had_long_enough() const {
  return window_.seconds >= 2 * std::max(kShortestWindow, task_time_);
}

std::string_view describe(Sizer::Reason reason) {
  switch (reason) {
    case Sizer::Reason::kNoBacklog: return "no task waits for a worker";
    case Sizer::Reason::kMeasuring: return "measuring how fast tasks end";
    case Sizer::Reason::kGrowing: return "growing, as tasks wait and the machine has room";
    case Sizer::Reason::kAtMax: return "max is reached";
    case Sizer::Reason::kCpu: return "the CPUs are busy";
    case Sizer::Reason::kMemory: return "memory is short";
    case Sizer::Reason::kDisk: return "the disks are busy";
    case Sizer::Reason::kNoGain: return "more workers did not help";
    case Sizer::Reason::kTryingFewer: return "trying fewer workers, as tasks have slowed down";
  }
  return {};
}

}  // namespace poold::engine
