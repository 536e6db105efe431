#pragma once

#include <cstddef>
#include <functional>
#include <list>

#include "rpc/loop.h"

namespace poold::rpc {

// Shares out the memory for large requests that are being received, in order of arrival. For the
// loop's thread.
class ReceiveBudget {
 public:
  // One message's memory, or its place in the queue for it. Destroying it gives either up.
  class Reservation {
   public:
    // `granted` may run at once. `evicted` runs if the holder makes no progress for a few seconds
    // while others wait, and must destroy the reservation.
    Reservation(ReceiveBudget& budget, std::size_t bytes, std::function<void()> granted,
                std::function<void()> evicted);
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation();

    void note_progress() { idle_checks_ = 0; }

   private:
    friend class ReceiveBudget;

    ReceiveBudget& budget_;
    const std::size_t bytes_;
    const std::function<void()> granted_;
    const std::function<void()> evicted_;
    const std::list<Reservation*>::iterator place_;
    bool is_granted_ = false;
    int idle_checks_ = 0;
  };

  // No reservation may be larger than `bytes`.
  ReceiveBudget(Loop& loop, std::size_t bytes) : loop_(loop), free_bytes_(bytes) {}

 private:
  void grant_what_fits();
  void evict_stalled();

  Loop& loop_;
  std::size_t free_bytes_;
  std::list<Reservation*> waiting_;
  std::list<Reservation*> holding_;
  bool is_check_due_ = false;
};

}  // namespace poold::rpc
