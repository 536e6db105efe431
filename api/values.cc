#include "api/values.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <google/protobuf/descriptor.h>

#include <stdexcept>
#include <vector>

namespace poold {

std::string enum_word(const google::protobuf::EnumDescriptor& type, int value) {
  const auto* known = type.FindValueByNumber(value);
  if (known == nullptr) return std::to_string(value);
  const std::size_t prefix = type.value(0)->name().rfind('_') + 1;  // PREFIX_UNSPECIFIED
  return absl::AsciiStrToLower(known->name().substr(prefix));
}

int parse_enum_word(const google::protobuf::EnumDescriptor& type, std::string_view word) {
  std::string wanted = absl::AsciiStrToLower(std::string(word));
  std::replace(wanted.begin(), wanted.end(), '-', '_');
  std::vector<std::string> words;
  for (int i = 1; i < type.value_count(); ++i) {
    const auto& value = *type.value(i);
    words.push_back(enum_word(type, value.number()));
    if (wanted == words.back() || wanted == absl::AsciiStrToLower(value.name())) {
      return value.number();
    }
  }
  throw std::invalid_argument(fmt::format("'{}' is not one of {}", word, fmt::join(words, ", ")));
}

}  // namespace poold
