#include "node/native.h"

#include <dlfcn.h>
#include <fmt/format.h>

namespace poold::node {
namespace {

int echo(poold_call* call) {
  call->write(call, call->payload, call->payload_size);
  return 0;
}

// A plugin is never unloaded: it may have left threads or destructors behind.
NativeFunction load(const std::filesystem::path& file) {
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw std::invalid_argument(dlerror());
  const auto* plugin = static_cast<const poold_plugin_info*>(dlsym(library, "poold_plugin"));
  std::string fault;
  if (plugin == nullptr) {
    fault = "does not define poold_plugin";
  } else if (plugin->abi_version != POOLD_PLUGIN_ABI_VERSION) {
    fault = fmt::format("has ABI version {}, and this poold knows {}", plugin->abi_version,
                        POOLD_PLUGIN_ABI_VERSION);
  } else if (plugin->handle == nullptr) {
    fault = "has no handle function";
  } else {
    return plugin->handle;
  }
  dlclose(library);  // So that a corrected file can be loaded.
  throw std::invalid_argument(file.string() + " " + fault);
}

struct PluginCall : poold_call {
  const NativeCall& owner;
  std::string written;
  bool overflowed;

  static void append(poold_call* base, const void* data, std::size_t size) {
    auto& call = static_cast<PluginCall&>(*base);
    const std::uint64_t limit = call.owner.assignment.pool->settings->limits.max_payload_bytes;
    call.overflowed |= size > limit - call.written.size();
    if (!call.overflowed) call.written.append(static_cast<const char*>(data), size);
  }

  static int is_stopped(const poold_call* base) {
    return static_cast<int>(static_cast<const PluginCall&>(*base).owner.stop_cause.load());
  }
};

model::Outcome invoke(NativeFunction function, PluginCall& call) try {
  const int status = function(&call);
  if (call.overflowed) {
    return model::Outcome::failure("the result is larger than limits.max_payload_bytes");
  }
  if (status == 0) return model::Outcome::success();
  return model::Outcome::failure(
      call.written.empty() ? fmt::format("the handler returned {}", status) : call.written);
} catch (const std::exception& error) {
  return model::Outcome::failure(error.what());
} catch (...) {
  return model::Outcome::failure("the handler threw an exception");
}

}  // namespace

Plugins load_plugins(const config::Settings& settings) {
  Plugins plugins;
  for (const auto& [name, handler] : settings.handlers) {
    try {
      if (!handler.plugin.empty()) plugins[handler.plugin] = load(handler.plugin);
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(
          fmt::format("{}: handlers.{}.plugin: {}", settings.file.string(), name, error.what()));
    }
  }
  return plugins;
}

NativeFunction native_function(const model::Assignment& assignment, const Plugins& plugins) {
  if (!assignment.spec->is_call()) return nullptr;
  if (assignment.spec->handler() == config::kEcho) return &echo;
  const auto& handlers = assignment.pool->settings->handlers;
  const auto handler = handlers.find(assignment.spec->handler());
  if (handler == handlers.end() || handler->second.plugin.empty()) return nullptr;
  return plugins.at(handler->second.plugin.native());
}

model::report::Ended NativeCall::run(model::Time start) const {
  const std::string_view payload = assignment.spec->data();
  PluginCall call{{assignment.id.task, payload.data(), payload.size(), &PluginCall::append,
                   &PluginCall::is_stopped},
                  *this,
                  {},
                  false};
  model::report::Ended ended{.task = assignment.id.task};
  if (stop_cause == model::StopCause::kNone) ended.outcome = invoke(function, call);
  ended.time = model::Clock::now();
  ended.outcome.run_time = ended.time - start;
  ended.stopped_by = stop_cause;
  if (ended.outcome.state == v1::TASK_STATE_SUCCEEDED) ended.result = std::move(call.written);
  return ended;
}

}  // namespace poold::node
