#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "job.h"
#include "spin.h"

namespace poold::detail {

// A FIFO ring for many producers and consumers that takes no lock and allocates nothing.
//
// A thread first claims a position, by advancing the head or the tail, and only then touches the
// cells. So close() can stop all claims, wait for the few in progress, and free the cells without
// hazard pointers. Positions are never reused, so a claim prepared before a close always fails.
//
// push(), pop() and size() are thread-safe. The owner serialises open() and close().
class JobRing {
 public:
  enum class Push { kDone, kAtCapacity, kUnavailable };
  static constexpr std::int64_t kUnknownSize = -1;

  // Moves from `job` only on kDone. kUnavailable: the ring is closed or out of cells.
  Push push(Job& job, std::size_t capacity) {
    std::uint64_t position = tail_.load(std::memory_order_acquire);
    for (;;) {
      if (is_closed(position)) return Push::kUnavailable;
      const auto cells = cell_count_.load(std::memory_order_relaxed);
      const auto limit = static_cast<std::int64_t>(capacity < cells ? capacity : cells);
      if (distance(head_seen_.load(std::memory_order_relaxed), position) >= limit) {
        const std::uint64_t head = head_.load(std::memory_order_acquire);
        if (is_closed(head)) return Push::kUnavailable;
        if (distance(head, position) >= limit) {
          return capacity <= cells ? Push::kAtCapacity : Push::kUnavailable;
        }
        head_seen_.store(head, std::memory_order_relaxed);
      }
      // Sequentially consistent: pairs with the size() that a worker checks before it parks.
      if (tail_.compare_exchange_weak(position, position + 1)) break;
      relax(kContentionPause);
      position = tail_.load(std::memory_order_acquire);
    }
    Cell& cell = await_turn(position, kVacant);
    cell.job = std::move(job);
    cell.turn.store(turn(position, kFilled), std::memory_order_release);
    return Push::kDone;
  }

  // Fills `job` unless the ring is empty. Returns false if the ring is closed.
  bool pop(Job& job) {
    std::uint64_t position = head_.load(std::memory_order_acquire);
    for (;;) {
      if (is_closed(position)) return false;
      if (position >= tail_seen_.load(std::memory_order_relaxed)) {
        const std::uint64_t tail = tail_.load();
        if (is_closed(tail)) return false;
        if (position >= tail) return true;
        tail_seen_.store(tail, std::memory_order_relaxed);
      }
      if (head_.compare_exchange_weak(position, position + 1)) break;
      relax(kContentionPause);
      position = head_.load(std::memory_order_acquire);
    }
    Cell& cell = await_turn(position, kFilled);
    job = std::move(cell.job);
    cell.turn.store(turn(position, kEmptied), std::memory_order_release);
    return true;
  }

  // kUnknownSize while closed.
  std::int64_t size() const {
    for (;;) {
      const std::uint64_t head = head_.load();
      const std::uint64_t tail = tail_.load();
      if (is_closed(head | tail)) return kUnknownSize;
      if (head_.load() == head) return distance(head, tail);
    }
  }

  std::size_t cell_count() const { return cell_count_.load(std::memory_order_relaxed); }

  // Starts a closed ring with `jobs` in it. `cell_count` is a power of two that holds them.
  void open(std::size_t cell_count, std::vector<Job> jobs);

  // Stops an open ring, frees its cells and returns its jobs in order.
  std::vector<Job> close();

 private:
  struct alignas(kCacheLine) Cell {
    std::atomic<std::uint64_t> turn{0};
    Job job;
  };

  // The steps of a cell in one lap. Emptied in one lap is vacant in the next.
  enum Step : std::uint64_t { kVacant = 0, kFilled = 1, kEmptied = 2 };

  static constexpr std::uint64_t kClosed = std::uint64_t{1} << 63;

  // The loser of a race stands back, so that the winner keeps the cache line for a run of claims.
  static constexpr int kContentionPause = 32;

  static bool is_closed(std::uint64_t position) { return (position & kClosed) != 0; }

  static std::int64_t distance(std::uint64_t from, std::uint64_t to) {
    return static_cast<std::int64_t>(to - from);
  }

  std::uint64_t turn(std::uint64_t position, Step step) const {
    return 2 * ((position - origin_) >> lap_shift_) + step;
  }

  Cell& await_turn(std::uint64_t position, Step step) {
    Cell& cell = cells_[(position - origin_) & (cells_.size() - 1)];
    const std::uint64_t wanted = turn(position, step);
    spin_until([&] { return cell.turn.load(std::memory_order_acquire) == wanted; });
    return cell;
  }

  // Written while closed; read by holders of a claim.
  std::vector<Cell> cells_;
  std::uint64_t origin_ = 0;
  int lap_shift_ = 0;
  std::atomic<std::size_t> cell_count_{0};

  // Each side keeps an old copy of the other's position, and so rarely reads the other's line.
  alignas(kCacheLine) std::atomic<std::uint64_t> tail_{kClosed};
  std::atomic<std::uint64_t> head_seen_{0};
  alignas(kCacheLine) std::atomic<std::uint64_t> head_{kClosed};
  std::atomic<std::uint64_t> tail_seen_{0};
};

}  // namespace poold::detail
