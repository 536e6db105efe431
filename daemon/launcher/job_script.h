#pragma once

#include "config/launcher_settings.h"

namespace poold::launcher {

// What one node needs to join.
struct NodeSetup {
  std::string launcher;
  std::string node;
  std::string token;
  std::string certificate;
  std::filesystem::path log;  // Used where its folder exists, unless Slurm keeps the output.
};

// The batch script that runs a node. It needs no file system in common with the server, and passes
// the token only through a private file. The settings must have their command and addresses.
std::string job_script(const config::LauncherSettings& settings, const NodeSetup& setup);

}  // namespace poold::launcher
