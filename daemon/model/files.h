#pragma once

#include <string>

#include "common/files.h"
#include "model/spec.h"

// The files that a command brings back are its result, and so are reported and stored as one.
namespace poold::model {

using Files = google::protobuf::RepeatedPtrField<v1::File>;

// What their paths and framing may add to limits.max_payload_bytes.
inline constexpr std::size_t kMostPackingBytes = kMostFiles * (kLongestFilePath + 32);

inline bool carries_files(const v1::Command& command) {
  return !command.put().empty() || !command.get().empty();
}

// Empty if there are none. This is a stored format: a v1::TaskResult with only `files`.
std::string pack_files(Files files);
// Only those that the command asked for, whatever its node sent.
Files unpack_files(const std::string& result, const Spec& spec);

}  // namespace poold::model
