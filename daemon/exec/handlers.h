#pragma once

#include <map>
#include <memory>
#include <string>

#include "exec/executor.h"

namespace poold::exec {

class KeeperLink;

struct Handler {
  config::HandlerSettings settings;
  std::shared_ptr<Executor> executor;
};

using Handlers = std::map<std::string, Handler, std::less<>>;

// The built-in and configured handlers. Those unchanged from `previous` keep their warm workers.
// Without a keeper, workers are left out. Throws std::invalid_argument for a bad plugin.
Handlers load_handlers(const config::Settings& settings, KeeperLink* keeper,
                       const Handlers& previous = {});

}  // namespace poold::exec
