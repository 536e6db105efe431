#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "common/units.h"

namespace poold::config {

// One [launchers.NAME]. The initial values are the defaults.
struct LauncherSettings {
  std::vector<std::string> pools{"default"};
  std::uint64_t min = 0;
  std::uint64_t max = 0;
  Duration keep_alive = std::chrono::minutes(2);
  Duration start_timeout = std::chrono::minutes(5);
  std::vector<std::string> args;  // For sbatch.

  // For its nodes. What is empty or zero is worked out at each launch.
  std::vector<std::string> command;
  std::vector<std::string> join;
  std::filesystem::path ca_cert;
  std::uint64_t slots = 0;
  std::map<std::string, std::string> labels;
};

// The labels that a launcher gives its nodes by itself.
inline constexpr const char* kLauncherLabel = "launcher";
inline constexpr const char* kJobLabel = "slurm_job";

}  // namespace poold::config
