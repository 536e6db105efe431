#pragma once

#include <cstdint>
#include <filesystem>

namespace poold::keeper {

// A path under TMPDIR that nobody can guess. Touches no disk.
std::filesystem::path new_scratch_path();

// Removes a folder, however deep and whatever the modes in it, without following links or entering
// other file systems. Returns false if it stopped because there were more than `most_entries`.
bool remove_scratch(const std::filesystem::path& folder, std::uint64_t most_entries = UINT64_MAX);

}  // namespace poold::keeper
