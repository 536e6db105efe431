#pragma once

#include <filesystem>

namespace poold::keeper {

// Whether commands can be given this HOME: it is a folder, and not the state folder. Thread-safe.
// A home is often on a network mount that can hang, so a thread looks, and the answer may be from
// an earlier look. Only the first call for a path waits, and for at most a tenth of a second.
bool is_usable_home(const std::filesystem::path& home, const std::filesystem::path& state_dir);

}  // namespace poold::keeper
