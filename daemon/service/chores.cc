#include "service/chores.h"

#include "service/driver.h"

namespace poold::service {

ChorePtr Chores::add(Step step, std::function<void()> wake) {
  auto result = std::make_shared<ChoreResult>();
  {
    const MutexLock lock(mutex_);
    chores_.push_back({std::move(step), std::move(wake), result});
  }
  driver_.call_committer();
  return result;
}

bool Chores::take_step() {
  Chore chore;
  {
    const MutexLock lock(mutex_);
    if (chores_.empty()) return false;
    chore = std::move(chores_.front());
    chores_.pop_front();
  }
  const std::shared_ptr<ChoreResult> result = chore.result.lock();
  if (!result) return true;
  try {
    if (chore.step()) {
      const MutexLock lock(mutex_);
      chores_.push_back(std::move(chore));
      return true;
    }
  } catch (const std::exception&) {
    result->failure = std::current_exception();
  }
  chore.step = nullptr;  // What it holds is let go before anyone is told.
  result->is_done = true;
  chore.wake();
  return true;
}

}  // namespace poold::service
