#include "pool/parking_lot.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>

namespace poold::detail {

void ParkingLot::announce(std::size_t slot) {
  const std::size_t word = slot / kSlotsPerWord;
  std::size_t words = words_in_use_.load();
  while (words <= word && !words_in_use_.compare_exchange_weak(words, word + 1)) {
  }
  parked_[word].fetch_or(bit(slot));
  end_search();
}

void ParkingLot::sleep(std::size_t slot, Deadline deadline) {
  timespec until{};  // FUTEX_WAIT_BITSET takes an absolute time on the steady clock.
  if (deadline) {
    const std::chrono::nanoseconds since_boot = deadline->time_since_epoch();
    until.tv_sec = since_boot / std::chrono::seconds(1);
    until.tv_nsec = (since_boot % std::chrono::seconds(1)).count();
  }
  std::atomic<std::uint32_t>& word = parked_[slot / kSlotsPerWord];
  for (std::uint32_t bits = word.load(); (bits & bit(slot)) != 0; bits = word.load()) {
    const long result = syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, bits,
                                deadline ? &until : nullptr, nullptr, bit(slot));
    if (result != 0 && errno == ETIMEDOUT) return;
  }
}

bool ParkingLot::claim(std::size_t slot) {
  return (parked_[slot / kSlotsPerWord].fetch_and(~bit(slot)) & bit(slot)) != 0;
}

bool ParkingLot::wake_as_only_searcher(std::size_t slot) {
  std::uint32_t nobody = 0;
  return searching_.compare_exchange_strong(nobody, 1) && wake(slot);
}

bool ParkingLot::wake(std::size_t slot) {
  if (!claim(slot)) {
    end_search();
    return false;
  }
  syscall(SYS_futex, &parked_[slot / kSlotsPerWord], FUTEX_WAKE_BITSET_PRIVATE, 1, nullptr, nullptr,
          bit(slot));
  return true;
}

void ParkingLot::wake_all() {
  const std::size_t slots = words_in_use_.load() * kSlotsPerWord;
  for (std::size_t slot = 0; slot < slots; ++slot) {
    if ((parked_[slot / kSlotsPerWord].load() & bit(slot)) == 0) continue;
    begin_search();
    // A producer may have relied on the searcher that a failed wake takes back.
    if (!wake(slot)) wake_one();
  }
}

}  // namespace poold::detail
