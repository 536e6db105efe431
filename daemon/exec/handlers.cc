#include "exec/handlers.h"

#include <fmt/format.h>

#include "exec/builtins.h"
#include "exec/native_handler.h"
#include "exec/worker_handler.h"

namespace poold::exec {

Handlers load_handlers(const config::Settings& settings, KeeperLink* keeper,
                       const Handlers& previous) {
  Handlers handlers;
  handlers["echo"].executor = std::make_shared<EchoHandler>();
  handlers["sleep"].executor = std::make_shared<SleepHandler>();
  for (const auto& [name, wanted] : settings.handlers) {
    if (const auto old = previous.find(name);
        old != previous.end() && old->second.settings == wanted) {
      handlers.insert(*old);
    } else if (!wanted.plugin.empty()) {
      try {
        handlers[name] = {wanted, std::make_shared<NativeHandler>(wanted)};
      } catch (const std::invalid_argument& error) {
        throw std::invalid_argument(
            fmt::format("{}: handlers.{}.plugin: {}", settings.file.string(), name, error.what()));
      }
    } else if (keeper != nullptr) {
      handlers[name] = {wanted, std::make_shared<WorkerHandler>(*keeper, wanted)};
    }
  }
  return handlers;
}

}  // namespace poold::exec
