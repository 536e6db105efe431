#include "exec/process_terms.h"

#include <fmt/format.h>
#include <grp.h>
#include <pwd.h>

#include <array>
#include <cstring>

#include "api/values.h"
#include "common/posix.h"
#include "keeper/channel.h"
#include "keeper/home.h"
#include "output/reader.h"

namespace poold::exec {
namespace {

// Sets the request's user, if that is a change, and returns the user's home.
std::string become(const std::string& name, keeper::Spawn& request) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> storage{};
  getpwnam_r(name.c_str(), &entry, storage.data(), storage.size(), &found);
  if (found == nullptr) throw std::runtime_error("the pool's user " + name + " does not exist");
  if (entry.pw_uid == geteuid()) return entry.pw_dir;

  std::vector<gid_t> groups(32);
  int count = static_cast<int>(groups.size());
  while (getgrouplist(name.c_str(), entry.pw_gid, groups.data(), &count) < 0) groups.resize(count);
  request.mutable_user()->set_uid(entry.pw_uid);
  request.mutable_user()->set_gid(entry.pw_gid);
  request.mutable_user()->mutable_groups()->Add(groups.begin(), groups.begin() + count);
  return entry.pw_dir;
}

// The name of the daemon's user. One that has no entry, as in some containers, goes by its number.
const std::string& own_user_name() {
  static const std::string kName = [] {
    passwd entry{};
    passwd* found = nullptr;
    std::array<char, 4096> storage{};
    getpwuid_r(geteuid(), &entry, storage.data(), storage.size(), &found);
    return found != nullptr ? entry.pw_name : std::to_string(geteuid());
  }();
  return kName;
}

std::string describe_main_process(const keeper::Exit& exit) {
  if (exit.failure() != keeper::FAILURE_NONE) return exit.failure_text();
  if (exit.has_code()) return fmt::format("exited with code {}", exit.code());
  const char* name = sigabbrev_np(exit.signal());
  return name != nullptr ? fmt::format("killed by SIG{}", name)
                         : fmt::format("killed by signal {}", exit.signal());
}

}  // namespace

keeper::Spawn spawn_request(const PoolProfile& pool, const config::Settings& settings,
                            const std::map<std::string, std::string>& own) {
  keeper::Spawn request;
  request.set_kill_grace_ns(settings.kill_grace.count());

  std::map<std::string, std::string> variables = own;
  variables.insert(pool.config.env().variables().begin(), pool.config.env().variables().end());
  variables.emplace("PATH", environment_or("PATH", "/usr/local/bin:/usr/bin:/bin"));
  variables.emplace("LANG", environment_or("LANG", "C.UTF-8"));
  const std::string home = pool.user.empty() ? environment_or("HOME") : become(pool.user, request);
  if (keeper::is_usable_home(home, settings.state_dir)) variables.emplace("HOME", home);
  for (const char* name : {"USER", "LOGNAME"}) {
    variables.emplace(name, pool.user.empty() ? own_user_name() : pool.user);
  }
  variables.erase("POOLD_TASK_ID");  // The keeper sets it.
  for (const auto& [name, value] : variables) request.add_env(fmt::format("{}={}", name, value));
  return request;
}

std::string why_keeper_is_too_old(const v1::Command& command, const keeper::Welcome& keeper) {
  if (keeper.version() >= 2 || to_duration(command.linger()) == Duration::zero()) return {};
  return fmt::format("linger needs a newer keeper; {}", keeper::kHowToRenewKeeper);
}

std::string describe(const keeper::Exit& exit) {
  const std::string end = describe_main_process(exit);
  return exit.leftovers_killed() ? fmt::format("{}, and had {}", end, kLeftoversKilled) : end;
}

void note_output(const Assignment& assignment, std::uint64_t size, const std::string& small_log,
                 stored::Attempt& attempt) {
  if (size == 0) return;
  attempt.set_output_size(size);
  attempt.set_small_log(small_log);
  if (!small_log.empty()) return;
  attempt.set_output_file_bytes(output::bytes_on_disk(
      output::folder_of(assignment.settings.state_dir, assignment.task, assignment.attempt)));
}

}  // namespace poold::exec
