#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "spin.h"

namespace poold::detail {

// Where idle workers sleep. Thread-safe, and takes no lock.
//
// An idle worker is either searching (awake, and bound to look at the queue again) or parked.
// Producers wake nobody while someone searches, and a worker counts as searching from the moment
// it is chosen, so a burst of submissions makes one system call. A searcher that finds work wakes
// the next if more is left.
//
// Each worker has a slot, which is a bit in a futex word. The lowest slot is woken first, so that
// under light load the same few workers stay hot and the rest reach their keep-alive.
class ParkingLot {
 public:
  using Deadline = std::optional<std::chrono::steady_clock::time_point>;
  static constexpr std::size_t kSlots = 32768;

  void begin_search() { searching_.fetch_add(1); }
  void end_search() { searching_.fetch_sub(1); }

  // Called while searching, and returns searching. `has_news` is asked after the worker can be
  // seen as parked: either it sees a producer's job, or that producer's wake_one() sees the worker.
  template <class Check>
  void park(std::size_t slot, Deadline deadline, Check has_news) {
    announce(slot);
    if (!has_news()) sleep(slot, deadline);
    if (claim(slot)) begin_search();  // Otherwise a waker has counted this worker already.
  }

  // Call after making work visible.
  void wake_one() {
    while (searching_.load() == 0) {
      const std::size_t slot = first_parked();
      if (slot == kSlots || wake_as_only_searcher(slot)) return;
    }
  }

  void wake_all();

 private:
  static constexpr std::size_t kSlotsPerWord = 32;

  std::size_t first_parked() const {
    const std::size_t words = words_in_use_.load();
    for (std::size_t word = 0; word < words; ++word) {
      const std::uint32_t bits = parked_[word].load();
      if (bits != 0) return word * kSlotsPerWord + static_cast<std::size_t>(__builtin_ctz(bits));
    }
    return kSlots;
  }

  static std::uint32_t bit(std::size_t slot) { return 1U << (slot % kSlotsPerWord); }

  void announce(std::size_t slot);
  void sleep(std::size_t slot, Deadline deadline);
  // Clears the slot's bit. True for the one thread that found it set.
  bool claim(std::size_t slot);
  bool wake_as_only_searcher(std::size_t slot);
  // The caller has added a searcher for the worker, which this takes back on failure.
  bool wake(std::size_t slot);

  alignas(kCacheLine) std::atomic<std::uint32_t> searching_{0};
  std::atomic<std::size_t> words_in_use_{0};
  std::array<std::atomic<std::uint32_t>, kSlots / kSlotsPerWord> parked_{};
};

}  // namespace poold::detail
