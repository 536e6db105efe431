#pragma once

#include <functional>
#include <string>

#include "poolctl/syntax.h"

namespace poold::ctl {

// Adds --cpus, --mem, --gpus and --resource. `purpose` ends their help, as in "that it holds".
void declare_resources(Syntax& syntax, const std::string& purpose,
                       const std::function<void(const std::string& resource, double amount)>& set);

}  // namespace poold::ctl
