#include "config/detection.h"

#include <absl/strings/ascii.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "common/posix.h"
#include "config/pool_rules.h"

namespace poold::config {
namespace {

namespace fs = std::filesystem;

// The first word after `label`, in the line that starts with it. Empty if there is none.
std::string word_after(const std::string& label, const fs::path& file) {
  std::istringstream lines(try_read_file(file).value_or(""));
  std::string word;
  for (std::string line; word.empty() && std::getline(lines, line);) {
    if (line.starts_with(label)) std::istringstream(line.substr(label.size())) >> word;
  }
  return word;
}

// Zero if the text does not start with one, as "max" does not.
std::int64_t leading_number(const std::string& text) {
  return std::strtoll(text.c_str(), nullptr, 10);
}

// The daemon's cgroup v2 and those above it. The limits of each apply.
std::vector<fs::path> enclosing_cgroups(const fs::path& root) {
  std::vector<fs::path> folders{root / "sys/fs/cgroup"};
  for (const fs::path& part : fs::path(word_after("0::/", root / "proc/self/cgroup"))) {
    folders.push_back(folders.back() / part);
  }
  return folders;
}

Amount detect_cpus(const fs::path& root) {
  Amount cpus = usable_cpus() * kWhole;
  for (const fs::path& cgroup : enclosing_cgroups(root)) {
    Amount quota = 0;
    Amount period = 0;
    if (std::istringstream(try_read_file(cgroup / "cpu.max").value_or("")) >> quota >> period &&
        period > 0) {
      cpus = std::min(cpus, quota * kWhole / period);
    }
  }
  return cpus;
}

Amount detect_memory(const fs::path& root) {
  std::int64_t bytes = leading_number(word_after("MemTotal:", root / "proc/meminfo")) * 1024;
  for (const fs::path& cgroup : enclosing_cgroups(root)) {
    const std::int64_t limit = leading_number(try_read_file(cgroup / "memory.max").value_or(""));
    if (limit > 0) bytes = std::min(bytes, limit);
  }
  return bytes * kWhole;
}

// A driver lists all of the host's devices, even to a container or a job that may use only some.
// This obeys a cgroup's device rules too.
bool may_use_device(const fs::path& file) { return access(file.c_str(), R_OK | W_OK) == 0; }

template <class Predicate>
std::size_t count_entries(const fs::path& folder, Predicate counts) {
  std::error_code absent;
  const fs::directory_iterator entries(folder, absent);
  return std::count_if(begin(entries), end(entries), counts);
}

std::size_t count_nvidia_gpus(const fs::path& root) {
  return count_entries(root / "proc/driver/nvidia/gpus", [&](const fs::path& gpu) {
    const fs::path file = gpu / "information";
    return word_after("GPU Excluded:", file) != "Yes" &&
           may_use_device(root / ("dev/nvidia" + word_after("Device Minor:", file)));
  });
}

// KFD lists CPUs too, with no SIMD units.
std::size_t count_amd_gpus(const fs::path& root) {
  if (!may_use_device(root / "dev/kfd")) return 0;
  return count_entries(root / "sys/class/kfd/kfd/topology/nodes", [&](const fs::path& node) {
    const fs::path file = node / "properties";
    return leading_number(word_after("simd_count ", file)) > 0 &&
           may_use_device(root / ("dev/dri/renderD" + word_after("drm_render_minor ", file)));
  });
}

std::vector<std::string> numbers_below(std::size_t count) {
  std::vector<std::string> numbers;
  while (numbers.size() < count) numbers.push_back(std::to_string(numbers.size()));
  return numbers;
}

// The devices that a variable of the daemon leaves visible. Its entries are positions in `devices`
// or UUIDs, and as for CUDA the first that is neither ends the list.
std::vector<std::string> visible_by(const char* variable, const std::vector<std::string>& devices) {
  const char* value = std::getenv(variable);
  if (value == nullptr) return devices;
  const std::vector<std::string> positions = numbers_below(devices.size());
  std::vector<std::string> visible;
  std::istringstream entries(value);
  for (std::string entry; !devices.empty() && std::getline(entries, entry, ',');) {
    absl::StripAsciiWhitespace(&entry);
    if (const auto found = std::ranges::find(positions, entry); found != positions.end()) {
      entry = devices[found - positions.begin()];
    } else if (!entry.starts_with("GPU-") && !entry.starts_with("MIG-")) {
      break;
    }
    if (std::ranges::count(visible, entry) == 0) visible.push_back(entry);
  }
  return visible;
}

// Both runtimes number the devices that a process may use from 0, so a count is enough. NVIDIA's
// come first, since beside them one of AMD's is most often the CPU's own.
std::vector<std::string> detect_gpus(const fs::path& root) {
  if (const std::size_t count = count_nvidia_gpus(root); count > 0) {
    return visible_by("CUDA_VISIBLE_DEVICES", numbers_below(count));
  }
  const auto exposed = visible_by("ROCR_VISIBLE_DEVICES", numbers_below(count_amd_gpus(root)));
  const bool has_hip_list = !environment_or("HIP_VISIBLE_DEVICES").empty();
  return visible_by(has_hip_list ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES", exposed);
}

void complete_gpus(NodeSettings& node, const fs::path& root) {
  if (!node.are_gpus_declared) {
    std::vector<std::string> devices = detect_gpus(root);
    const Amount amount = std::ssize(devices) * kWhole;
    if (amount > 0) node.resources[kGpus] = {amount, std::move(devices)};
  } else if (Supply& gpus = node.resources[kGpus]; gpus.devices.empty()) {
    const auto count = static_cast<std::size_t>(gpus.amount / kWhole);
    gpus.devices = detect_gpus(root);
    if (gpus.devices.size() < count) gpus.devices = numbers_below(count);
    gpus.devices.resize(count);
  }
}

}  // namespace

void complete_node(NodeSettings& node, const fs::path& root) {
  if (utsname system{}; node.name.empty() && uname(&system) == 0) {
    node.name = node_name_for(system.nodename);
  }
  if (!node.resources.contains(kCpus)) node.resources[kCpus].amount = detect_cpus(root);
  if (!node.resources.contains(kMemory)) node.resources[kMemory].amount = detect_memory(root);
  complete_gpus(node, root);
}

// Linux keeps a host's name within the 64 bytes that a name may have.
std::string node_name_for(std::string_view host) {
  std::string name;
  for (const char c : host) {
    if (absl::ascii_isalnum(c)) {
      name += c;
    } else if (!name.empty()) {
      name += c == '.' || c == '_' ? c : '-';
    }
  }
  return name.empty() ? "localhost" : name;
}

}  // namespace poold::config
