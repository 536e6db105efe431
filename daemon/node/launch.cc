#include "node/launch.h"

#include <fmt/format.h>

#include <cstring>

#include "api/values.h"
#include "output/reader.h"

namespace poold::node {
namespace {

std::string describe_main_process(const keeper::Exit& exit) {
  if (exit.failure() != keeper::FAILURE_NONE) return exit.failure_text();
  if (exit.has_code()) return fmt::format("exited with code {}", exit.code());
  const char* name = sigabbrev_np(exit.signal());
  return name != nullptr ? fmt::format("killed by SIG{}", name)
                         : fmt::format("killed by signal {}", exit.signal());
}

}  // namespace

// The id includes the server's pid, so that it differs from those of an earlier server's dying
// workers.
keeper::ProcessId next_worker_id() {
  static std::uint64_t last = static_cast<std::uint64_t>(getpid()) << 32;
  return {0, ++last};
}

void add_basic_variables(const Account& account, Variables& variables) {
  variables.emplace("PATH", environment_or("PATH", "/usr/local/bin:/usr/bin:/bin"));
  variables.emplace("LANG", environment_or("LANG", "C.UTF-8"));
  if (!account.home.empty()) variables.emplace("HOME", account.home);
  for (const char* name : {"USER", "LOGNAME"}) variables.emplace(name, account.name);
}

keeper::Spawn spawn_request(const model::PoolProfile& pool, const Account& account,
                            const model::Grants& grants, Variables own) {
  keeper::Spawn request;
  request.set_kill_grace_ns(pool.settings->kill_grace.count());
  if (account.change) *request.mutable_user() = *account.change;

  own = variables_for(pool, grants, std::move(own));
  own["POOLD_NODE"] = pool.settings->node.name;
  add_basic_variables(account, own);
  own.erase("POOLD_TASK_ID");  // The keeper sets it.
  for (const auto& [name, value] : own) request.add_env(fmt::format("{}={}", name, value));
  return request;
}

// An older keeper would empty a user's scratch folder as root.
std::string why_no_local_users(const keeper::Welcome& keeper) {
  if (keeper.version() >= keeper::kVersionWithLocalUsers) return {};
  return fmt::format("local users need a newer keeper; {}", keeper::kHowToRenewKeeper);
}

bool has_succeeded(const keeper::Exit& exit) {
  return exit.failure() == keeper::FAILURE_NONE && exit.has_code() && exit.code() == 0;
}

std::string describe(const keeper::Exit& exit) {
  const std::string end = describe_main_process(exit);
  return exit.leftovers_killed() ? fmt::format("{}, and had {}", end, kLeftoversKilled) : end;
}

std::filesystem::path output_folder(const model::Assignment& assignment) {
  return output::folder_of(assignment.pool->settings->state_dir, assignment.id.task,
                           assignment.id.number);
}

void note_output(const model::Assignment& assignment, std::uint64_t size,
                 const std::string& small_log, model::Outcome& outcome) {
  outcome.output_size = size;
  outcome.small_log = small_log;
  if (size > 0 && small_log.empty()) {
    outcome.output_file_bytes = output::bytes_on_disk(output_folder(assignment));
  }
}

}  // namespace poold::node
