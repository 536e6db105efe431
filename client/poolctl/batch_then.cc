#include "poolctl/batch_then.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

namespace poold::ctl {
namespace {

// Well within the usual limits.max_dependencies.
constexpr std::size_t kMostDependencies = 1000;

}  // namespace

std::uint64_t submit_follow_up(client::Client& daemon, v1::TaskSpec command,
                               const v1::TaskSpec& batch, std::vector<std::uint64_t> ids) {
  const std::string& name = batch.labels().at("batch");
  const auto submit = [&](v1::TaskSpec spec, std::span<const std::uint64_t> after) {
    spec.set_pool(batch.pool());
    spec.set_priority(batch.priority());
    (*spec.mutable_labels())["then"] = name;
    spec.mutable_after_end()->Add(after.begin(), after.end());
    if (!batch.request_id().empty()) {
      const std::string content =
          fmt::format("{} {}", fmt::join(after, ","), spec.command().shell());
      spec.set_request_id(
          fmt::format("{}-then-{:x}", batch.request_id(), std::hash<std::string>()(content)));
    }
    return daemon.start(std::move(spec), /*wait_for_room=*/true);
  };

  std::ranges::sort(ids);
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
