#include "keeper/ledger.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <ctime>
#include <iomanip>
#include <map>
#include <sstream>
#include <thread>

#include "keeper/cgroup.h"

namespace poold::keeper {
namespace {

namespace fs = std::filesystem;

// Each slot is one padded line: boot id, session, start time, marker, cgroup, scratch folder.
constexpr std::size_t kSlotSize = 1024;

struct Entry {
  Traces traces;
  std::uint64_t recorded_at = 0;  // In clock ticks since boot; its leader started no later.
};

fs::path ledger_in(const fs::path& state_dir) { return state_dir / "processes"; }

const std::string& boot_id() {
  static const std::string kId = [] {
    const std::string line = try_read_file("/proc/sys/kernel/random/boot_id").value_or("unknown");
    return line.substr(0, line.find('\n'));
  }();
  return kId;
}

std::uint64_t ticks_since_boot() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  const long per_second = sysconf(_SC_CLK_TCK);
  return now.tv_sec * per_second + now.tv_nsec / (1'000'000'000 / per_second);
}

void write_slot(int file, std::size_t slot, std::string line) {
  if (line.size() >= kSlotSize) line.clear();
  line.resize(kSlotSize - 1, ' ');
  line += '\n';
  std::ignore = pwrite(file, line.data(), line.size(), static_cast<off_t>(slot * kSlotSize));
}

// A process that merely reuses a listed pid started after the entry was made, and has no marker.
bool belongs_to(const std::map<pid_t, Entry>& sessions, const fs::path& process) {
  constexpr std::size_t kState = 0;
  constexpr std::size_t kSession = 3;
  constexpr std::size_t kStartTime = 19;
  const std::string stat = try_read_file(process / "stat").value_or("");
  std::istringstream after_name(stat.substr(stat.rfind(')') + 1));
  const std::vector<std::string> fields(std::istream_iterator<std::string>(after_name), {});
  if (fields.size() <= kStartTime || fields[kState] == "Z") return false;

  const auto session = sessions.find(std::stoi(fields[kSession]));
  if (session == sessions.end()) return false;
  const Entry& entry = session->second;
  if (process.filename() == fields[kSession]) {
    const std::uint64_t started = std::stoull(fields[kStartTime]);
    const auto longest_spawn = static_cast<std::uint64_t>(sysconf(_SC_CLK_TCK));
    return started <= entry.recorded_at && entry.recorded_at - started <= longest_spawn;
  }
  const std::string environment = '\0' + try_read_file(process / "environ").value_or("");
  return environment.find('\0' + entry.traces.marker + '\0') != std::string::npos;
}

// Returns whether anything was still alive.
bool kill_survivors(const std::map<pid_t, Entry>& sessions) {
  bool alive = false;
  for (const auto& [session, entry] : sessions) {
    if (entry.traces.cgroup.empty()) continue;
    const Cgroup cgroup(entry.traces.cgroup);
    cgroup.kill();
    alive |= !cgroup.try_remove();
  }
  std::error_code ignored;
  for (const auto& process : fs::directory_iterator("/proc", ignored)) {
    const auto pid =
        static_cast<pid_t>(std::strtol(process.path().filename().c_str(), nullptr, 10));
    if (pid > 0 && belongs_to(sessions, process.path())) alive |= kill(pid, SIGKILL) == 0;
  }
  return alive;
}

}  // namespace

Ledger::Ledger(const fs::path& state_dir) {
  sweep(state_dir);
  file_ = open_file(ledger_in(state_dir), O_WRONLY | O_CREAT | O_TRUNC);
}

Cleanup Ledger::record(const Traces& traces) {
  const auto slot = static_cast<std::size_t>(
      std::find(slot_in_use_.begin(), slot_in_use_.end(), false) - slot_in_use_.begin());
  slot_in_use_.resize(std::max(slot_in_use_.size(), slot + 1));
  slot_in_use_[slot] = true;
  std::ostringstream line;
  line << boot_id() << ' ' << traces.session << ' ' << ticks_since_boot() << ' '
       << std::quoted(traces.marker) << ' ' << traces.cgroup << ' ' << traces.scratch;
  write_slot(file_.get(), slot, line.str());
  return Cleanup([this, slot] {
    write_slot(file_.get(), slot, "");
    slot_in_use_[slot] = false;
  });
}

void Ledger::sweep(const fs::path& state_dir) {
  std::map<pid_t, Entry> sessions;
  std::istringstream lines(try_read_file(ledger_in(state_dir)).value_or(""));
  for (std::string line; std::getline(lines, line);) {
    std::istringstream fields(line);
    std::string boot;
    Entry entry;
    Traces& traces = entry.traces;
    fields >> boot >> traces.session >> entry.recorded_at >> std::quoted(traces.marker) >>
        traces.cgroup >> traces.scratch;
    if (fields && boot == boot_id()) sessions[traces.session] = entry;
  }
  if (sessions.empty()) return;

  // In rounds, since a process may fork while the others are being killed.
  constexpr int kMostRounds = 200;
  for (int round = 0; round < kMostRounds && kill_survivors(sessions); ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  std::error_code ignored;
  for (const auto& [session, entry] : sessions) fs::remove_all(entry.traces.scratch, ignored);
}

}  // namespace poold::keeper
