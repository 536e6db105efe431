#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "common/cleanup.h"
#include "keeper/protocol.pb.h"

namespace poold::keeper {

// Gives this thread alone the user's rights to files, until the result is dropped. Needs root.
// Throws std::system_error.
Cleanup with_rights_of(const User& user);

// A path under TMPDIR that nobody can guess, for a process of this user. Touches no disk.
std::filesystem::path new_scratch_path(const std::optional<User>& user);

// Removes a folder, however deep and whatever the modes in it, without following links or entering
// other file systems. It leaves what the folder's user could not have removed. Returns false if it
// stopped because there were more than `most_entries`.
bool remove_scratch(const std::filesystem::path& folder, std::uint64_t most_entries = UINT64_MAX);

}  // namespace poold::keeper
