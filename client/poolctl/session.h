#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/client.h"
#include "poolctl/destination.h"
#include "poolctl/syntax.h"

namespace poold::ctl {

// What every verb has: the global options, and the daemon that they name.
class Session {
 public:
  void declare(Syntax& syntax);

  client::Client& daemon();
  // Whether the daemon's socket belongs to this user or is the one for local users, so that
  // commands run as this user and see the same files.
  bool daemon_is_own();
  const std::string& address() { return options().address; }
  const Destination& destination() const { return destination_; }

  bool json = false;
  std::optional<std::vector<std::string>> command;  // What came after "--".

 private:
  // Resolved on first use, so that a damaged context stops only the verbs that need a daemon.
  const client::Options& options();

  Destination destination_;
  std::optional<client::Options> options_;
  std::optional<client::Client> client_;
};

}  // namespace poold::ctl
