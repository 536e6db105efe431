#include "service/store_jobs.h"

#include "service/driver.h"

namespace poold::service {

StoreJobPtr StoreJobs::add(Step step, std::function<void()> wake) {
  auto result = std::make_shared<StoreJobResult>();
  {
    const MutexLock lock(mutex_);
    jobs_.push_back({std::move(step), std::move(wake), result});
  }
  driver_.wake_committer();
  return result;
}

bool StoreJobs::take_step() {
  StoreJob job;
  {
    const MutexLock lock(mutex_);
    if (jobs_.empty()) return false;
    job = std::move(jobs_.front());
    jobs_.pop_front();
  }
  const std::shared_ptr<StoreJobResult> result = job.result.lock();
  if (!result) return true;
  try {
    if (job.step()) {
      const MutexLock lock(mutex_);
      jobs_.push_back(std::move(job));
      return true;
    }
  } catch (const std::exception&) {
    result->failure = std::current_exception();
  }
  job.step = nullptr;  // What it holds is let go before anyone is told.
  result->is_done = true;
  job.wake();
  return true;
}

}  // namespace poold::service
