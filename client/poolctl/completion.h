#pragma once

#include <string>
#include <vector>

#include "poolctl/session.h"

namespace poold::ctl {

// What the shells' scripts call as `poolctl __complete WORD...`. The last word is the one being
// typed. It prints what that could become, one on each line, and after a tab what that means. It
// never fails, and waits only briefly for the daemon.
void complete(const Syntax& program, std::vector<std::string> words);

}  // namespace poold::ctl
