#pragma once

#include "exec/executor.h"
#include "exec/keeper_link.h"

namespace poold::exec {

// Has the keeper run a command, or picks up one that it is running already.
class CommandExecutor final : public Executor {
 public:
  explicit CommandExecutor(KeeperLink& keeper) : keeper_(keeper) {}

  Report run(const Assignment& assignment) override;

 private:
  KeeperLink& keeper_;
};

}  // namespace poold::exec
