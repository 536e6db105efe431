#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <string>

#include "engine/sizer.h"

namespace poold::service {

// Reads how busy this machine is, within the daemon's CPU affinity and the limits of its cgroup v2.
// Its files are the kernel's, and never wait for a disk. For one thread.
class LoadSampler {
 public:
  // Shares are of the time since the call before, and so mean nothing at the first.
  engine::MachineReading read();

 private:
  void read_cpus(engine::MachineReading& reading);
  void read_cgroup(const std::filesystem::path& cgroup, engine::MachineReading& reading);
  // The share of the time in which `who`, "some" or "full", was stalled.
  double pressure(const std::filesystem::path& file, std::string_view who, double seconds);
  // How much a counter has risen. Zero when it is first seen.
  double rise_of(const std::string& counter, double total);

  std::chrono::steady_clock::time_point read_at_;
  std::map<std::string, double> totals_;
};

}  // namespace poold::service
