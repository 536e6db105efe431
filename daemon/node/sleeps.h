#pragma once

#include <asio/steady_timer.hpp>
#include <map>

#include "node/begun_log.h"
#include "node/launch.h"

namespace poold::node {

// The built-in handler that holds its slot for the duration in its payload. For the node's thread.
class Sleeps {
 public:
  Sleeps(asio::io_context& io, BegunLog& begun_log, OnEnd on_end)
      : io_(io), begun_log_(begun_log), on_end_(std::move(on_end)) {}

  void start(const model::Assignment& assignment);
  void stop(model::AttemptId id, model::StopCause cause);

 private:
  struct Sleep {
    model::Assignment assignment;
    model::Time start;
    asio::steady_timer timer;
  };

  void end(model::AttemptId id, model::Outcome outcome, model::StopCause stopped_by);

  asio::io_context& io_;
  BegunLog& begun_log_;
  const OnEnd on_end_;
  std::map<model::AttemptId, Sleep> sleeps_;
};

}  // namespace poold::node
