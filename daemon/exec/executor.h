#pragma once

#include <atomic>
#include <cstdint>
#include <stop_token>
#include <string>

#include "common/cleanup.h"
#include "config/settings.h"
#include "keeper/protocol.pb.h"
#include "store/records.pb.h"

namespace poold::exec {

using StopCause = keeper::StopCause;

// Asks one attempt to stop, and remembers the highest cause. Requests come one at a time.
class Interruption {
 public:
  void request(StopCause cause) {
    if (cause <= cause_) return;
    cause_ = cause;
    source_.request_stop();
  }

  StopCause cause() const { return cause_; }
  std::stop_token token() const { return source_.get_token(); }

 private:
  std::atomic<StopCause> cause_{keeper::STOP_CAUSE_NONE};
  std::stop_source source_;
};

// What a pool gives the tasks that run in it. Immutable once shared.
struct PoolProfile {
  std::string name;
  v1::PoolConfig config;
  std::string user;
  bool handlers_only = false;
};

// One attempt of one task.
struct Assignment {
  std::uint64_t task;
  std::uint32_t attempt;
  const v1::TaskSpec& spec;
  const PoolProfile& pool;
  const config::Settings& settings;
  const Interruption& interruption;

  // Zero means none.
  Duration timeout() const;
  std::uint64_t output_limit() const;
};

struct Report {
  stored::Attempt attempt;  // SUCCEEDED or FAILED, and whatever was measured.
  std::string result;
  StopCause stop_cause = keeper::STOP_CAUSE_NONE;  // If the keeper knows of one.
  Cleanup custody;  // The keeper holds the report until this ends, so keep it until it is stored.

  static Report success(std::string result);
  static Report failure(std::string_view reason);
};

// A way to run tasks. Thread-safe.
class Executor {
 public:
  virtual ~Executor() = default;

  // Runs on a pool's thread and holds it. An exception fails the attempt.
  virtual Report run(const Assignment& assignment) = 0;

  // Whether running twice is harmless, so that an attempt need not be on disk before it starts.
  virtual bool is_idempotent() const { return false; }
  virtual bool can_crash_the_server() const { return false; }

  // For executors that keep something warm for each of a pool's threads: have at least, or at
  // most, this many.
  virtual void warm_up(const PoolProfile& /*pool*/, const config::Settings& /*settings*/,
                       std::size_t /*count*/) {}
  virtual void cool_down(const std::string& /*pool*/, std::size_t /*count*/) {}
};

}  // namespace poold::exec
