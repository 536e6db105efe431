#pragma once

#include <optional>
#include <string>
#include <vector>

#include "keeper/launch.h"
#include "keeper/protocol.pb.h"

// The keeper's part in carrying files to and from a command's scratch folder.
namespace poold::keeper {

// Moves the data of Spawn.put to the end of `input`, a file in memory that holds `input_size`
// bytes, and says how the child gets it from there. Throws std::exception.
Delivery plan_delivery(Spawn& request, int input, std::size_t input_size);

// What a command wants back.
struct Fetch {
  std::string folder;
  std::vector<std::string> paths;
  std::uint64_t limit = 0;
  std::optional<User> user;

  // Reads with the user's rights, and blocks. Sets only `files` and `get_failure`.
  Exit run() const;
};

}  // namespace poold::keeper
