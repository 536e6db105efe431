#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace poold::store {

// The label_text() of each label in a serialized v1::TaskSpec. It steps over the other fields, so
// a payload is not copied.
std::vector<std::string> labels_in(std::string_view spec);

}  // namespace poold::store
