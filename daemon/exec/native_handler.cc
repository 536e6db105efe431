#include "exec/native_handler.h"

#include <dlfcn.h>
#include <fmt/format.h>

namespace poold::exec {
namespace {

// A plugin is never unloaded: it may have left threads or destructors behind.
const poold_plugin_info& load(const std::filesystem::path& file) {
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
    return *plugin;
  }
  dlclose(library);  // So that a corrected file can be loaded.
  throw std::invalid_argument(file.string() + " " + fault);
}

struct Call : poold_call {
  const Assignment& assignment;
  std::string written;
  bool overflowed;

  static void append(poold_call* base, const void* data, std::size_t size) {
    auto& call = static_cast<Call&>(*base);
    call.overflowed |=
        size > call.assignment.settings.limits.max_payload_bytes - call.written.size();
    if (!call.overflowed) call.written.append(static_cast<const char*>(data), size);
  }

  static int is_stopped(const poold_call* base) {
    return static_cast<const Call&>(*base).assignment.interruption.cause();
  }
};

}  // namespace

NativeHandler::NativeHandler(const config::HandlerSettings& settings)
    : plugin_(load(settings.plugin)), idempotent_(settings.idempotent) {}

Report NativeHandler::run(const Assignment& assignment) {
  const std::string& payload = assignment.spec.call().payload();
  Call call{{assignment.task, payload.data(), payload.size(), &Call::append, &Call::is_stopped},
            assignment,
            {},
            false};
  const int status = plugin_.handle(&call);
  if (call.overflowed) return Report::failure("the result is larger than limits.max_payload_bytes");
  if (status == 0) return Report::success(std::move(call.written));
  return Report::failure(call.written.empty() ? fmt::format("the handler returned {}", status)
                                              : call.written);
}

}  // namespace poold::exec
