#pragma once

#include <filesystem>

namespace poold::store {

// Makes the database if there is none, and returns its path. One that is damaged, foreign or from
// a newer version is left untouched and refused with a StoreError.
std::filesystem::path create_or_verify(const std::filesystem::path& state_dir);

}  // namespace poold::store
