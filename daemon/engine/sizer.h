#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

namespace poold::engine {

// The machine, within the daemon's limits, since the reading before.
struct MachineReading {
  double seconds = 0;
  double cpus = 1;
  // Shares from 0 to 1: of the CPUs' time, and of the time in which tasks were stalled. A kernel
  // without pressure stall information gives no pressure.
  double cpu_use = 0;
  double cpu_pressure = 0;
  double memory_pressure = 0;
  double io_pressure = 0;
  // In bytes. Both are zero if unknown.
  double memory = 0;
  double available_memory = 0;
};

struct PoolReading {
  std::uint32_t core = 0;
  std::uint32_t max = 1;
  std::uint32_t active = 0;
  std::uint64_t backlog = 0;    // Tasks that lack only a worker.
  std::uint64_t completed = 0;  // Since the reading before.
};

// Chooses the size of one pool. It does no I/O and reads no clock. At each reading, the first of
// these that applies decides:
//
//   1. Memory is short: shrink.
//   2. The CPUs are busy: stay, or shrink if they have no time to spare at all.
//   3. No task waits for a worker: follow the demand down.
//   4. No task ends, so nothing can be measured: grow into the idle CPUs and the free memory.
//   5. Measure how fast tasks end. Grow likewise, and go back if that has not made them end faster.
//      If they take much longer than they did, and growing is no remedy, try half the size.
class Sizer {
 public:
  static constexpr std::chrono::milliseconds kInterval{250};

  enum class Reason {
    kNoBacklog,
    kMeasuring,
    kGrowing,
    kAtMax,
    kCpu,
    kMemory,
    kDisk,
    kNoGain,
    kTryingFewer
  };

  // Call it about every kInterval.
  void update(const MachineReading& machine, const PoolReading& pool);

  // From `core`, or 1, to `max`.
  std::uint32_t target() const { return target_; }
  Reason reason() const { return reason_; }

 private:
  // A stretch of time at one size, in all of which tasks were waiting.
  struct Window {
    std::uint32_t size = 0;
    double seconds = 0;
    double completed = 0;
    double cpu_seconds = 0;

    double rate() const { return completed / seconds; }
    // How long a task holds a worker, by Little's law.
    double task_time() const { return size / rate(); }
  };

  void take_in(const MachineReading& machine, const PoolReading& pool);
  bool yield_memory();
  bool yield_cpu();
  bool follow_demand();
  bool await_shrinking();
  bool grow_unmeasured();
  void measure();
  bool judge_growth();
  void judge_shrinking();
  bool try_fewer();
  void grow();
  std::uint32_t size_for_cpu() const;
  std::uint32_t size_for_memory() const;

  void resize(double size, Reason reason);
  void forget_measurements();
  bool has_had_long_enough() const;

  MachineReading machine_;
  PoolReading pool_;
  std::uint32_t target_ = 0;
  Reason reason_ = Reason::kNoBacklog;

  // Of the latest readings, the last first.
  std::array<double, 4> cpu_uses_{};
  std::array<double, 4> cpu_pressures_{};
  std::array<double, 16> memory_per_task_{};
  double memory_at_rest_ = 0;  // Available when the pool was last idle, or the most since.
  double next_cut_ = 0;        // The share of the workers. Zero unless the CPUs are full.
  double seconds_to_cut_ = 0;
  double seconds_without_backlog_ = 0;
  std::uint32_t peak_demand_ = 0;  // In those seconds.
  double seconds_without_end_ = 0;
  double seconds_to_rest_ = 0;  // Before it tries to grow again.
  bool has_grown_unmeasured_ = false;

  Window window_;
  std::optional<Window> baseline_;  // What the present size is on trial against.
  // Zero while unknown: the latest task time at a size that is not on trial, and the one that
  // justified the size.
  double task_time_ = 0;
  double justified_task_time_ = 0;
  // The first, or the one at the last trial of fewer workers. Gains by chance cannot raise it.
  double proven_task_time_ = 0;
};

// For people.
std::string_view describe(Sizer::Reason reason);

}  // namespace poold::engine
