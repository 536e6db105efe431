#pragma once

#include "node/accounts.h"
#include "node/keeper_link.h"
#include "node/node.h"

namespace poold::node {

// Runs programs that are not tasks, as the daemon's user. The keeper treats them as warm workers,
// and so kills them when the server ends. For the node's thread.
class Programs {
 public:
  Programs(asio::io_context& io, KeeperLink& keeper, Accounts& accounts)
      : io_(io), keeper_(keeper), accounts_(accounts) {}

  void run(Program program);

 private:
  void spawn(Program& program, const Account& account);

  asio::io_context& io_;
  KeeperLink& keeper_;
  Accounts& accounts_;
};

}  // namespace poold::node
