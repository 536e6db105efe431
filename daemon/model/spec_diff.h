#pragma once

#include <string>
#include <vector>

#include "model/spec.h"

namespace poold::model {

// The names of the fields in which two specs differ.
std::vector<std::string> differences(const Spec& first, const Spec& second);

}  // namespace poold::model
