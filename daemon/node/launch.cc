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

keeper::Spawn spawn_request(const model::PoolProfile& pool, const Account& account,
                            const model::Grants& grants, Variables own) {
  keeper::Spawn request;
  request.set_kill_grace_ns(pool.settings->kill_grace.count());
  if (account.change) *request.mutable_user() = *account.change;

  own = variables_for(pool, grants, std::move(own));
  own["POOLD_NODE"] = pool.settings->node.name;
  own.emplace("PATH", environment_or("PATH", "/usr/local/bin:/usr/bin:/bin"));
  own.emplace("LANG", environment_or("LANG", "C.UTF-8"));
  if (!account.home.empty()) own.emplace("HOME", account.home);
  for (const char* name : {"USER", "LOGNAME"}) own.emplace(name, account.name);
  own.erase("POOLD_TASK_ID");  // The keeper sets it.
  for (const auto& [name, value] : own) request.add_env(fmt::format("{}={}", name, value));
  return request;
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
