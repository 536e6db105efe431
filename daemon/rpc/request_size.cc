#include "rpc/request_size.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include "model/refusal.h"

namespace poold::rpc {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::io::CodedInputStream;
using Wire = google::protobuf::internal::WireFormatLite;

// No request's type contains itself, so the recursion is shallow.
void count_values(CodedInputStream& input, const Descriptor& type, std::size_t& count) {
  while (const std::uint32_t tag = input.ReadTag()) {
    if (++count > kMostValuesPerRequest) return;
    if (Wire::GetTagWireType(tag) == Wire::WIRETYPE_START_GROUP) continue;  // Its fields come next.
    const auto* field = type.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
    if (Wire::GetTagWireType(tag) != Wire::WIRETYPE_LENGTH_DELIMITED || field == nullptr ||
        (field->message_type() == nullptr && !field->is_packable())) {
      Wire::SkipField(&input, tag);
      continue;
    }
    const CodedInputStream::Limit outer = input.ReadLengthAndPushLimit();
    if (field->message_type() != nullptr) {
      count_values(input, *field->message_type(), count);
    } else {
      for (std::uint64_t value = 0; count <= kMostValuesPerRequest && input.ReadVarint64(&value);)
        ++count;
    }
    input.PopLimit(outer);
  }
}

}  // namespace

void check_value_count(google::protobuf::io::ZeroCopyInputStream& bytes, const Descriptor& type) {
  CodedInputStream input(&bytes);
  std::size_t count = 0;
  count_values(input, type, count);
  if (count <= kMostValuesPerRequest) return;
  model::refuse(v1::ERROR_REASON_TOO_LARGE, "a request can have at most {} values in all",
                kMostValuesPerRequest);
}

}  // namespace poold::rpc
