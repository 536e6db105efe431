#pragma once

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/zero_copy_stream.h>

#include <cstddef>

namespace poold::rpc {

// Two bytes on the wire can take a hundred once parsed, so a limit on bytes does not bound memory.
inline constexpr std::size_t kMostValuesPerRequest = 1'000'000;

// Throws a Refusal if the serialized message holds more values than that, at any depth. Builds
// nothing, and leaves most other faults for the parser to find.
void check_value_count(google::protobuf::io::ZeroCopyInputStream& bytes,
                       const google::protobuf::Descriptor& type);

}  // namespace poold::rpc
