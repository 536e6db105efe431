#pragma once

#include <map>

#include "node/absent_users.h"
#include "node/devices.h"
#include "node/keeper_link.h"
#include "node/launch.h"
#include "node/peeks.h"
#include "node/slots.h"

namespace poold::node {

// Throws a Refusal if this keeper cannot run the command as it asks.
void check_command(const v1::Command& command, const keeper::Welcome& keeper);

// Has the keeper run commands, or picks up those that it is running already. For the node's thread.
class Commands {
 public:
  Commands(KeeperLink& keeper, Accounts& accounts, AbsentUsers& absent_users, Devices& devices,
           Peeks& peeks, const std::filesystem::path& state_dir, OnEnd on_end)
      : keeper_(keeper),
        accounts_(accounts),
        absent_users_(absent_users),
        devices_(devices),
        peeks_(peeks),
        on_end_(std::move(on_end)),
        slots_(state_dir / "slots", keeper.welcome()) {}

  void start(const model::Assignment& assignment);
  void stop(model::AttemptId id, model::StopCause cause);
  // Lets the keeper forget it. It may be one that this server never started.
  void release(model::AttemptId id);
  // The answer goes to the Peeks.
  void peek(model::AttemptId id, std::optional<std::uint64_t> larger_than);

 private:
  struct Command {
    model::Assignment assignment;
    bool is_spawned = false;
  };

  void find_account(model::AttemptId id);
  void spawn(model::AttemptId id, const Account& account);
  // For a local user's command that cannot run here.
  void decline_or_fail(model::AttemptId id, const std::string& why);
  KeeperLink::OnExit on_exit_of(model::AttemptId id);
  void end(model::AttemptId id, model::Outcome outcome, model::StopCause stopped_by,
           std::string result = {});

  KeeperLink& keeper_;
  Accounts& accounts_;
  AbsentUsers& absent_users_;
  Devices& devices_;
  Peeks& peeks_;
  const OnEnd on_end_;
  Slots slots_;
  std::map<model::AttemptId, Command> commands_;
};

}  // namespace poold::node
