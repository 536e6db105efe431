#pragma once

#include <map>

#include "fleet/wire.h"

namespace poold::fleet {

// The pools as a node runs them: with its own handlers and folders, and the server's rules.
class Profiles {
 public:
  explicit Profiles(config::Settings own);

  // Takes effect in each pool when that is next configured, which then replaces its warm workers.
  void reload(config::Settings own);
  const model::ProfilePtr& configure(const wire::Configure& order);

  // Null if the server has not configured it.
  model::ProfilePtr find(const std::string& pool) const;
  const std::shared_ptr<const config::Settings>& settings() const { return settings_; }

 private:
  std::shared_ptr<const config::Settings> settings_;
  std::map<std::string, model::ProfilePtr> pools_;
};

}  // namespace poold::fleet
