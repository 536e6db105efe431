#include "exec/process_terms.h"

#include <fmt/format.h>
#include <grp.h>
#include <pwd.h>

#include <array>
#include <cstring>

#include "common/posix.h"
#include "output/reader.h"

namespace poold::exec {
namespace {

namespace fs = std::filesystem;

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

bool is_usable_home(const fs::path& home, const fs::path& state_dir) {
  std::error_code absent;
  return !home.empty() && !fs::equivalent(home, state_dir, absent) &&
         fs::is_directory(home, absent);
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
  if (is_usable_home(home, settings.state_dir)) variables.emplace("HOME", home);
  variables.erase("POOLD_TASK_ID");  // The keeper sets it.
  for (const auto& [name, value] : variables) request.add_env(fmt::format("{}={}", name, value));
  return request;
}

std::string describe(const keeper::Exit& exit) {
  if (exit.failure() != keeper::FAILURE_NONE) return exit.failure_text();
  if (exit.has_code()) return fmt::format("exited with code {}", exit.code());
  const char* name = sigabbrev_np(exit.signal());
  return name != nullptr ? fmt::format("killed by SIG{}", name)
                         : fmt::format("killed by signal {}", exit.signal());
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
