#pragma once

#include <string>
#include <vector>

#include "model/progress.h"

namespace poold::model {

// The names of the fields in which two specs differ. If the first has a revision, it counts as it
// was submitted.
std::vector<std::string> differences(const Spec& first, const Revision* revision,
                                     const Spec& second);

}  // namespace poold::model
