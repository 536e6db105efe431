#include "connect/wire.h"

#include <absl/strings/escaping.h>
#include <arpa/inet.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/type_resolver.h>
#include <google/protobuf/util/type_resolver_util.h>
#include <google/protobuf/wrappers.pb.h>

#include <array>

#include "common/units.h"
#include "model/refusal.h"

namespace poold::connect {
namespace {

namespace util = google::protobuf::util;
using model::refuse;

constexpr const char* kTypePrefix = "type.googleapis.com";
constexpr std::size_t kDeepestJson = 32;

struct Code {
  std::string_view name;
  unsigned http_status;
};

// By gRPC's numbers.
constexpr std::array<Code, 17> kCodes{{{"ok", 200},
                                       {"canceled", 499},
                                       {"unknown", 500},
                                       {"invalid_argument", 400},
                                       {"deadline_exceeded", 504},
                                       {"not_found", 404},
                                       {"already_exists", 409},
                                       {"permission_denied", 403},
                                       {"resource_exhausted", 429},
                                       {"failed_precondition", 400},
                                       {"aborted", 409},
                                       {"out_of_range", 400},
                                       {"unimplemented", 501},
                                       {"internal", 500},
                                       {"unavailable", 503},
                                       {"data_loss", 500},
                                       {"unauthenticated", 401}}};

util::TypeResolver* resolver() {
  static util::TypeResolver* const resolver = util::NewTypeResolverForDescriptorPool(
      kTypePrefix, google::protobuf::DescriptorPool::generated_pool());
  return resolver;
}

std::string url_of(const google::protobuf::Descriptor& type) {
  return fmt::format("{}/{}", kTypePrefix, type.full_name());
}

std::string json_of(const google::protobuf::Message& message) {
  return json_from_binary(*message.GetDescriptor(), message.SerializeAsString());
}

[[noreturn]] void refuse_as_too_large(std::string_view limit) {
  refuse(v1::ERROR_REASON_TOO_LARGE,
         "a request in JSON can have at most {}; send a larger one in protobuf's binary form",
         limit);
}

// Each value but the outermost follows a bracket or a comma. Protobuf's parser also takes strings
// in single quotes, and limits the depth of objects but not of arrays. It drops a null or a list
// that is in a list, which would turn a filter by state into one that selects every task.
void check_json(std::string_view json, std::size_t most_values) {
  if (json.size() > kLargestJson) refuse_as_too_large(format_size(kLargestJson));
  std::size_t values = 0;
  std::string open_brackets;
  char quote = 0;
  for (std::size_t at = 0; at < json.size(); ++at) {
    const char c = json[at];
    if (quote != 0) {
      if (c == '\\') ++at;
      if (c == quote) quote = 0;
      continue;
    }
    const bool opens = c == '[' || c == '{';
    if (c == '"' || c == '\'') quote = c;
    if (open_brackets.ends_with('[') && (c == '[' || json.substr(at).starts_with("null")))
      refuse(v1::ERROR_REASON_INVALID_REQUEST, "a list in JSON cannot hold null or another list");
    if ((c == ']' || c == '}') && !open_brackets.empty()) open_brackets.pop_back();
    if (opens) open_brackets += c;
    if (open_brackets.size() > kDeepestJson)
      refuse(v1::ERROR_REASON_TOO_LARGE, "JSON can be nested at most {} deep", kDeepestJson);
    if ((opens || c == ',') && ++values > most_values)
      refuse_as_too_large(fmt::format("{} values", most_values));
  }
}

}  // namespace

std::string in_envelope(Flags flags, std::string_view message) {
  const std::uint32_t length = htonl(message.size());
  std::string bytes(1, static_cast<char>(flags));
  bytes.append(reinterpret_cast<const char*>(&length), sizeof length).append(message);
  return bytes;
}

std::string_view open_envelope(std::string_view body) {
  std::uint32_t length = 0;
  if (body.size() >= kEnvelopeBytes) body.copy(reinterpret_cast<char*>(&length), sizeof length, 1);
  if (body.size() != kEnvelopeBytes + ntohl(length) || body[0] != 0) {
    refuse(v1::ERROR_REASON_INVALID_REQUEST,
           "the body of a streaming call is a zero byte, the request's length in four bytes, and "
           "the request");
  }
  return body.substr(kEnvelopeBytes);
}

std::string binary_from_json(const google::protobuf::Descriptor& type, std::string_view json,
                             std::size_t most_values) {
  check_json(json, most_values);
  std::string binary;
  if (json.empty()) return binary;
  const util::Status status =
      util::JsonToBinaryString(resolver(), url_of(type), {json.data(), json.size()}, &binary);
  if (status.ok()) return binary;
  refuse(v1::ERROR_REASON_INVALID_REQUEST, "the request is not a valid {} in JSON: {}",
         type.full_name(), std::string(status.message()));
}

std::string json_from_binary(const google::protobuf::Descriptor& type, const std::string& binary) {
  std::string json;
  const util::Status status = util::BinaryToJsonString(resolver(), url_of(type), binary, &json);
  if (status.ok()) return json;
  refuse(v1::ERROR_REASON_INTERNAL, "the response cannot be put in JSON: {}",
         std::string(status.message()));
}

unsigned http_status_for(int code) { return kCodes.at(code).http_status; }

std::string error_json(int code, const v1::Error& error) {
  google::protobuf::StringValue message;
  message.set_value(error.message());
  std::string details;
  if (error.reason() != v1::ERROR_REASON_UNSPECIFIED) {
    std::string value = absl::Base64Escape(error.SerializeAsString());
    std::erase(value, '=');
    details = fmt::format(R"(,"details":[{{"type":"{}","value":"{}","debug":{}}}])",
                          error.GetTypeName(), value, json_of(error));
  }
  return fmt::format(R"({{"code":"{}","message":{}{}}})", kCodes.at(code).name, json_of(message),
                     details);
}

}  // namespace poold::connect
