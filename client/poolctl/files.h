#pragma once

#include <cstdint>

#include "poold/v1/task.pb.h"

// The client's side of --put and --get. Every path stays below the current folder.
namespace poold::ctl {

// Replaces each entry of `put`, which so far is only a path, with the file or the folder's files.
// `limit` is for their data and the input together. Throws std::invalid_argument.
void load_files(v1::Command& command, std::uint64_t limit);

// Writes what a task brought back. False, after a warning, if a file could not be written.
bool save_files(std::uint64_t task, const google::protobuf::RepeatedPtrField<v1::File>& files);

}  // namespace poold::ctl
