#include "store/labels.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include "store/rows.h"

namespace poold::store {
namespace {

// Calls visit(number, bytes) for each length-delimited field of a message.
template <class Visit>
void for_each_field(std::string_view message, Visit visit) {
  using Wire = google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream input(
      reinterpret_cast<const std::uint8_t*>(message.data()), static_cast<int>(message.size()));
  while (const std::uint32_t tag = input.ReadTag()) {
    if (Wire::GetTagWireType(tag) != Wire::WIRETYPE_LENGTH_DELIMITED) {
      if (!Wire::SkipField(&input, tag)) return;
      continue;
    }
    int size = 0;
    if (!input.ReadVarintSizeAsInt(&size) || !input.Skip(size)) return;
    visit(Wire::GetTagFieldNumber(tag), message.substr(input.CurrentPosition() - size, size));
  }
}

}  // namespace

std::vector<std::string> labels_in(std::string_view spec) {
  std::vector<std::string> labels;
  for_each_field(spec, [&](int field, std::string_view entry) {
    if (field != v1::TaskSpec::kLabelsFieldNumber) return;
    std::string key;
    std::string value;
    // A map's entry is a message with the key as field 1 and the value as field 2.
    for_each_field(entry,
                   [&](int part, std::string_view text) { (part == 1 ? key : value) = text; });
    labels.push_back(label_text(key, value));
  });
  return labels;
}

}  // namespace poold::store
