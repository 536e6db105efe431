#pragma once

#include <filesystem>
#include <functional>
#include <span>

#include "store/sqlite.h"

namespace poold::store {

// Takes a store from one format to the next, inside the caller's transaction. It is null if the
// tables stay as they are, and the new format only keeps earlier releases out.
using Migration = std::function<void(Connection&)>;

// The step at index i leads from format i + 1. Steps are only ever appended.
std::span<const Migration> migrations();

// Makes the database if there is none, takes it to the top of the ladder, and returns its path. One
// that is damaged, foreign or from a newer version, or whose migration fails, is left as it was and
// refused with a StoreError. If it lacks only null steps, it is left to the first commit to set the
// format, so that it opens on a full disk.
std::filesystem::path prepare_database(const std::filesystem::path& state_dir,
                                       std::span<const Migration> ladder);

}  // namespace poold::store
