#pragma once

#include "config/settings.h"
#include "poold/v1/task.pb.h"

namespace poold::model {

// Throws a Refusal that names the field or limit at fault.
void check_spec(const v1::TaskSpec& spec, const config::Limits& limits);

}  // namespace poold::model
