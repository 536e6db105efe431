#include "poolctl/batch/then.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

namespace poold::ctl {
namespace {

// Well within the usual limits.max_dependencies.
constexpr std::size_t kMostDependencies = 1000;

std::optional<v1::Task> find_labelled(client::Client& daemon, const std::string& key,
                                      const std::string& value,
                                      const std::function<bool(const v1::Task&)>& is_wanted) {
  v1::ListTasksRequest request;
  (*request.mutable_filter()->mutable_labels())[key] = value;
  std::optional<v1::Task> found;
  daemon.list(request, [&](const v1::Task& task) {
    if (is_wanted(task)) found = task;
    return !found;
  });
  return found;
}

// Where the daemon has put these calls, whose ids are sorted. Empty if they have all left the
// history, or if that pool takes no commands.
std::string pool_of_calls(client::Client& daemon, const std::string& batch,
                          const std::vector<std::uint64_t>& ids) {
  const auto call = find_labelled(daemon, "batch", batch, [&](const v1::Task& task) {
    return std::ranges::binary_search(ids, task.id());
  });
  if (!call) return {};
  const v1::GetStatsResponse stats = daemon.call(v1::GetStatsRequest());
  const auto pool = std::ranges::find(stats.pools(), call->pool(), &v1::Pool::name);
  return pool == stats.pools().end() || pool->handlers_only() ? "" : pool->name();
}

// The calls may have been moved since an earlier run of the batch submitted this beside them.
std::uint64_t start_unless_elsewhere(client::Client& daemon, const v1::TaskSpec& spec) try {
  return daemon.start(spec, /*wait_for_room=*/true);
} catch (const client::Error& error) {
  if (error.details().reason() != v1::ERROR_REASON_REQUEST_ID_CONFLICT) throw;
  const auto earlier = find_labelled(
      daemon, "then", spec.labels().at("then"),
      [&](const v1::Task& task) { return task.spec().request_id() == spec.request_id(); });
  if (!earlier) throw;
  return earlier->id();
}

}  // namespace

std::uint64_t submit_follow_up(client::Client& daemon, v1::TaskSpec command,
                               const v1::TaskSpec& batch, std::vector<std::uint64_t> ids) {
  const std::string& name = batch.labels().at("batch");
  std::ranges::sort(ids);
  const bool follows_handler = batch.has_call() && batch.pool().empty();
  const std::string pool = follows_handler ? pool_of_calls(daemon, name, ids) : batch.pool();
  const auto submit = [&](v1::TaskSpec spec, std::span<const std::uint64_t> after) {
    spec.set_pool(pool);
    spec.set_priority(batch.priority());
    (*spec.mutable_labels())["then"] = name;
    spec.mutable_after_end()->Add(after.begin(), after.end());
    if (!batch.request_id().empty()) {
      const std::string content =
          fmt::format("{} {}", fmt::join(after, ","), spec.command().shell());
      spec.set_request_id(
          fmt::format("{}-then-{:x}", batch.request_id(), std::hash<std::string>()(content)));
    }
    return follows_handler ? start_unless_elsewhere(daemon, spec)
                           : daemon.start(std::move(spec), /*wait_for_room=*/true);
  };

  // A call of `echo` stands in for each group, until few enough are left.
  v1::TaskSpec stand_in;
  stand_in.mutable_call()->set_handler("echo");
  while (ids.size() > kMostDependencies) {
    const std::vector<std::uint64_t> all = std::exchange(ids, {});
    for (std::size_t start = 0; start < all.size(); start += kMostDependencies)
      ids.push_back(submit(stand_in, std::span(all).subspan(
                                         start, std::min(kMostDependencies, all.size() - start))));
  }
  (*command.mutable_command()->mutable_env())["POOLD_BATCH"] = "batch=" + name;
  return submit(std::move(command), ids);
}

}  // namespace poold::ctl
