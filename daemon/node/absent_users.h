#pragma once

#include <asio/io_context.hpp>
#include <asio/steady_timer.hpp>
#include <functional>
#include <map>

#include "model/assignment.h"

namespace poold::node {

// Hands back the commands of users whom a remote node cannot run as, so that another node gets
// them. Later it asks for them again, as the account may have been made. For the node's thread.
class AbsentUsers {
 public:
  AbsentUsers(asio::io_context& io, std::function<void(model::Report)> report)
      : io_(io), report_(std::move(report)) {}

  // Only a remote node can. On the server's own machine, such a task fails.
  static bool can_decline(const model::Assignment& assignment) {
    return !assignment.pool->settings->join.addresses.empty();
  }
  void decline(const model::Assignment& assignment, const std::string& why);

 private:
  asio::io_context& io_;
  const std::function<void(model::Report)> report_;
  std::map<std::pair<std::string, std::string>, asio::steady_timer> waits_;  // By pool and runner.
};

}  // namespace poold::node
