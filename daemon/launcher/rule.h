#pragma once

#include <optional>
#include <span>
#include <vector>

#include "model/progress.h"

// When a launcher starts a node and when it lets one go. Nothing here does I/O or reads a clock.
namespace poold::launcher {

using model::Time;

struct Bounds {
  std::size_t min = 0;
  std::size_t max = 0;
  Duration keep_alive{};
};

// An allocation, as far as the rule cares.
struct Machine {
  enum class Stage {
    kComing,   // It waits in the cluster's queue, is starting, or is out of reach for now.
    kServing,  // It takes tasks.
    kLeaving,  // It has been let go, and counts only against `max`.
  };

  Stage stage = Stage::kComing;
  bool is_busy = false;
  Time needed_at;  // When it last worked, or tasks waited for it.
  Duration time_left = Duration::max();
};

// What the tasks that wait could use, beyond the machines that are serving.
struct Wish {
  std::size_t nodes = 0;
  Duration longest{};  // The most time that one of them needs.
};

// Spaces out the launches that follow a failure.
class Backoff {
 public:
  // Failures within one pause count once, as they most likely have one cause.
  void fail(Time now);
  bool is_failing() const { return pause_ > Duration::zero(); }
  Duration pause() const { return pause_; }
  bool allows(Time now) const { return now >= until_; }

 private:
  Duration pause_{};
  Time until_;
};

struct Decision {
  std::size_t launches = 0;
  std::vector<std::size_t> to_release;  // Places among the machines.
};

// How many machines may be on their way, those that already are included.
std::size_t most_coming(const Bounds& bounds, std::span<const Machine> machines,
                        const Backoff& backoff, Time now);

// The machines are in the order of their launch. It brings their `needed_at` up to date.
Decision decide(const Bounds& bounds, std::span<Machine> machines, const Wish& wish,
                const Backoff& backoff, Time now);

}  // namespace poold::launcher
