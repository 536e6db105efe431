#include "service/load_sampler.h"

#include <sched.h>

#include <algorithm>
#include <sstream>

#include "common/posix.h"

namespace poold::service {
namespace {

std::string kernel_text(const std::filesystem::path& file) {
  return try_read_file(file).value_or("");
}

// The rest of the line that starts with `label`. Empty if there is none.
std::string line_after(std::string_view label, const std::string& text) {
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(label)) return line.substr(label.size());
  }
  return {};
}

// Zero if the text does not start with one, as "max" does not.
double number_in(const std::string& text) { return std::strtod(text.c_str(), nullptr); }

}  // namespace

engine::MachineReading LoadSampler::read() {
  const auto now = std::chrono::steady_clock::now();
  engine::MachineReading reading;
  reading.seconds = std::chrono::duration<double>(now - std::exchange(read_at_, now)).count();
  read_cpus(reading);
  const std::string memory = kernel_text("/proc/meminfo");
  reading.memory = 1024 * number_in(line_after("MemTotal:", memory));
  reading.available_memory = 1024 * number_in(line_after("MemAvailable:", memory));
  reading.cpu_pressure = pressure("/proc/pressure/cpu", "some", reading.seconds);
  reading.memory_pressure = pressure("/proc/pressure/memory", "some", reading.seconds);
  reading.io_pressure = pressure("/proc/pressure/io", "full", reading.seconds);

  std::filesystem::path cgroup = "/sys/fs/cgroup";
  read_cgroup(cgroup, reading);
  const std::filesystem::path own = line_after("0::/", kernel_text("/proc/self/cgroup"));
  for (const std::filesystem::path& part : own) read_cgroup(cgroup /= part, reading);
  return reading;
}

void LoadSampler::read_cpus(engine::MachineReading& reading) {
  constexpr int kIdle = 3;
  constexpr int kIoWait = 4;
  constexpr int kColumns = 8;  // Those after them repeat a part of the first two.
  cpu_set_t allowed;
  const bool has_mask = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  double cpus = 0;
  double busy = 0;
  double all = 0;
  std::istringstream lines(kernel_text("/proc/stat"));
  std::string line;
  std::getline(lines, line);  // The sum over all CPUs.
  while (std::getline(lines, line) && line.starts_with("cpu")) {
    std::istringstream columns(line.substr(3));
    std::size_t cpu = 0;
    if (!(columns >> cpu) || (has_mask && !CPU_ISSET(cpu, &allowed))) continue;
    ++cpus;
    double ticks = 0;
    for (int column = 0; column < kColumns && columns >> ticks; ++column) {
      all += ticks;
      if (column != kIdle && column != kIoWait) busy += ticks;
    }
  }
  reading.cpus = std::max(cpus, 1.0);
  reading.cpu_use = std::min(1.0, rise_of("busy", busy) / std::max(rise_of("all", all), 1.0));
}

void LoadSampler::read_cgroup(const std::filesystem::path& cgroup,
                              engine::MachineReading& reading) {
  double quota = 0;
  double period = 0;
  if (std::istringstream(kernel_text(cgroup / "cpu.max")) >> quota >> period && period > 0) {
    const double used = number_in(line_after("usage_usec", kernel_text(cgroup / "cpu.stat"))) / 1e6;
    const double use = rise_of(cgroup, used) / (reading.seconds * quota / period);
    reading.cpus = std::min(reading.cpus, quota / period);
    reading.cpu_use = std::clamp(use, reading.cpu_use, 1.0);
  }
  for (const char* name : {"memory.max", "memory.high"}) {
    const double limit = number_in(kernel_text(cgroup / name));
    if (limit <= 0) continue;
    const std::string stat = kernel_text(cgroup / "memory.stat");
    const double cache =
        number_in(line_after("active_file", stat)) + number_in(line_after("inactive_file", stat));
    const double available = limit - number_in(kernel_text(cgroup / "memory.current")) + cache;
    if (available >= reading.available_memory) continue;
    reading.memory = limit;
    reading.available_memory = available;
    reading.memory_pressure = std::max(
        reading.memory_pressure, pressure(cgroup / "memory.pressure", "some", reading.seconds));
  }
}

double LoadSampler::pressure(const std::filesystem::path& file, std::string_view who,
                             double seconds) {
  const std::string line = line_after(who, kernel_text(file));
  const double microseconds = number_in(line.substr(line.rfind('=') + 1));
  return std::min(1.0, rise_of(file, microseconds) / 1e6 / seconds);
}

double LoadSampler::rise_of(const std::string& counter, double total) {
  double& before = totals_.try_emplace(counter, total).first->second;
  return std::max(0.0, total - std::exchange(before, total));
}

}  // namespace poold::service
