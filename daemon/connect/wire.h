#pragma once

#include <google/protobuf/descriptor.h>

#include <string>
#include <string_view>

#include "poold/v1/error.pb.h"

// The bytes of the Connect protocol (https://connectrpc.com/docs/protocol). Thread-safe. What reads
// bytes throws a Refusal.
namespace poold::connect {

// In a stream, each message follows a byte of flags and four of length.
inline constexpr std::size_t kEnvelopeBytes = 5;
enum class Flags : char { kMessage = 0, kEndOfStream = 2 };

std::string in_envelope(Flags flags, std::string_view message);
// The body must be exactly one message.
std::string_view open_envelope(std::string_view body);

// Other HTTP calls wait while JSON is converted, and these two keep that to a fraction of a second.
// The size leaves room for the default limits.max_payload_bytes in base64.
inline constexpr std::size_t kLargestJson = 24 << 20;
inline constexpr std::size_t kMostValuesInJson = 100'000;

// Between protobuf's JSON and its binary form. Unknown fields are refused, as a misspelt filter
// would select more than was meant. Too large a request is refused before anything is built.
std::string binary_from_json(const google::protobuf::Descriptor& type, std::string_view json,
                             std::size_t most_values);
std::string json_from_binary(const google::protobuf::Descriptor& type, const std::string& binary);

// These take a gRPC status code.
unsigned http_status_for(int code);
std::string error_json(int code, const v1::Error& error);

}  // namespace poold::connect
