#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "common/posix.h"
#include "keeper/channel.h"

namespace poold::node {

// Gives each running command the lowest number that no other of its pool has. Commands outlive the
// server, so the numbers are in a file too. That is never synced, as no command outlives the
// machine. For the node's thread.
class Slots {
 public:
  // The commands that the keeper holds keep the numbers that they have in the file.
  Slots(const std::filesystem::path& file, const keeper::Welcome& keeper);

  // Call it before the keeper hears of the command.
  std::uint32_t take(const std::string& pool, keeper::ProcessId command);
  // Does nothing if it has none.
  void give_back(keeper::ProcessId command);

 private:
  using InUse = std::vector<bool>;
  struct Taken {
    InUse* pool_slots;
    std::uint32_t slot;
    std::uint32_t row;
  };

  Fd file_;
  InUse rows_;
  std::map<std::string, InUse> slots_by_pool_;
  std::map<keeper::ProcessId, Taken> taken_;
};

}  // namespace poold::node
