#pragma once

#include "exec/executor.h"
#include "exec/plugin.h"

namespace poold::exec {

// Calls a shared object on the pool's thread.
class NativeHandler final : public Executor {
 public:
  // Throws std::invalid_argument if the file is not a plugin of a known ABI version.
  explicit NativeHandler(const config::HandlerSettings& settings);

  Report run(const Assignment& assignment) override;
  bool is_idempotent() const override { return idempotent_; }
  bool can_crash_the_server() const override { return true; }

 private:
  const poold_plugin_info& plugin_;
  const bool idempotent_;
};

}  // namespace poold::exec
