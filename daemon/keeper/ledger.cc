#include "keeper/ledger.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <iomanip>
#include <map>
#include <sstream>
#include <thread>

#include "keeper/cgroup.h"
#include "keeper/channel.h"
#include "keeper/scratch.h"

namespace poold::keeper {
namespace {

namespace fs = std::filesystem;

// Each slot is one padded line: boot id, session, start time, marker, cgroup, scratch folder,
// and, except from release 1.0, the identity of the file that it was written to.
constexpr std::size_t kSlotSize = 1024;
constexpr std::size_t kSessionDigits = 10;
constexpr std::size_t kTimeDigits = 16;

struct Listed {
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

// Its device and inode, by which a copy of the state folder is told from the original.
std::string identity_of(const fs::path& file) {
  struct stat status {};
  stat(file.c_str(), &status);
  return fmt::format("{}:{}", status.st_dev, status.st_ino);
}

// As std::quoted does, without a stream.
void append_quoted(std::string& line, std::string_view text) {
  line += " \"";
  for (const char c : text) {
    if (c == '"' || c == '\\') line += '\\';
    line += c;
  }
  line += '"';
}

// The fields of /proc/PID/stat that follow the name.
std::vector<std::string> status_fields(const fs::path& process) {
  const std::string stat = try_read_file(process / "stat").value_or("");
  std::istringstream after_name(stat.substr(stat.rfind(')') + 1));
  return {std::istream_iterator<std::string>(after_name), {}};
}

// For entries without an identity: a leader whose keeper lives, and is not this server's, belongs
// to the daemon that the folder was copied from.
bool has_another_keeper(pid_t session) {
  constexpr std::size_t kParent = 1;
  const std::vector<std::string> fields = status_fields(fmt::format("/proc/{}", session));
  return fields.size() > kParent && fields[kParent] != environment_or(kKeeperPidVariable) &&
         try_read_file("/proc/" + fields[kParent] + "/comm") == "poold\n";
}

// A process that merely reuses a listed pid started after the entry was made, and has no marker.
bool belongs_to(const std::map<pid_t, Listed>& sessions, const fs::path& process) {
  constexpr std::size_t kState = 0;
  constexpr std::size_t kSession = 3;
  constexpr std::size_t kStartTime = 19;
  const std::vector<std::string> fields = status_fields(process);
  if (fields.size() <= kStartTime || fields[kState] == "Z") return false;

  const auto session = sessions.find(std::stoi(fields[kSession]));
  if (session == sessions.end()) return false;
  const Listed& entry = session->second;
  if (process.filename() == fields[kSession]) {
    const std::uint64_t started = std::stoull(fields[kStartTime]);
    const auto longest_spawn = static_cast<std::uint64_t>(sysconf(_SC_CLK_TCK));
    return started <= entry.recorded_at && entry.recorded_at - started <= longest_spawn;
  }
  const std::string environment = '\0' + try_read_file(process / "environ").value_or("");
  return environment.find('\0' + entry.traces.marker + '\0') != std::string::npos;
}

// Returns whether anything was still alive.
bool kill_survivors(const std::map<pid_t, Listed>& sessions) {
  bool alive = false;
  for (const auto& [session, entry] : sessions) {
    if (entry.traces.cgroup.empty()) continue;
    Cgroup cgroup(entry.traces.cgroup);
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

void Ledger::Entry::fill_in(pid_t session, const timespec& since_boot) {
  const auto write_digits = [this](std::size_t at, std::size_t digits, std::uint64_t number) {
    for (; digits > 0; number /= 10) line[at + --digits] = static_cast<char>('0' + number % 10);
  };
  if (blanks_at == 0) return;
  write_digits(blanks_at, kSessionDigits, session);
  write_digits(blanks_at + kSessionDigits + 1, kTimeDigits,
               since_boot.tv_sec * ticks_per_second +
                   since_boot.tv_nsec / (1'000'000'000 / ticks_per_second));
}

Ledger::Ledger(const fs::path& state_dir) {
  sweep(state_dir);
  file_ = open_file(ledger_in(state_dir), O_WRONLY | O_CREAT | O_TRUNC);
  identity_ = identity_of(ledger_in(state_dir));
}

Ledger::Entry Ledger::take_slot(const Traces& traces) {
  if (free_slots_.empty()) free_slots_.push_back(slot_count_++);
  Entry entry{free_slots_.back(), {}, boot_id().size() + 1, sysconf(_SC_CLK_TCK)};
  free_slots_.pop_back();
  std::string& line = entry.line;
  line.reserve(kSlotSize);
  line.append(boot_id()).append(1 + kSessionDigits + 1 + kTimeDigits, ' ');
  for (const std::string* text : {&traces.marker, &traces.cgroup, &traces.scratch}) {
    append_quoted(line, *text);
  }
  line.append(" ").append(identity_);
  if (line.size() >= kSlotSize) {
    line.clear();
    entry.blanks_at = 0;
  }
  line.resize(kSlotSize - 1, ' ');
  line += '\n';
  return entry;
}

void Ledger::clear() const { std::ignore = ftruncate(file_.get(), 0); }

void Ledger::sweep(const fs::path& state_dir) {
  const std::string own_identity = identity_of(ledger_in(state_dir));
  std::map<pid_t, Listed> sessions;
  std::istringstream lines(try_read_file(ledger_in(state_dir)).value_or(""));
  for (std::string line; std::getline(lines, line);) {
    // A slot whose process never got to write it reads as NULs.
    std::istringstream fields(line.substr(line.rfind('\0') + 1));
    std::string boot;
    pid_t session = 0;
    Listed entry;
    fields >> boot >> session >> entry.recorded_at >> std::quoted(entry.traces.marker) >>
        std::quoted(entry.traces.cgroup) >> std::quoted(entry.traces.scratch);
    if (!fields || boot != boot_id()) continue;
    std::string identity;
    if (fields >> identity ? identity != own_identity : has_another_keeper(session)) return;
    if (entry.recorded_at >= sessions[session].recorded_at) sessions[session] = entry;
  }
  if (sessions.empty()) return;

  // In rounds, since a process may fork while the others are being killed.
  constexpr int kMostRounds = 200;
  for (int round = 0; round < kMostRounds && kill_survivors(sessions); ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  for (const auto& [session, entry] : sessions) {
    if (!entry.traces.scratch.empty()) remove_scratch(entry.traces.scratch);
  }
}

}  // namespace poold::keeper
