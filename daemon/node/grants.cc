#include "node/grants.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

namespace poold::node {
namespace {

// ROCm applies ROCR_VISIBLE_DEVICES first, and numbers what is left from 0 for the other two. So
// the same list in all three would hide every device but the first. HIP takes an empty list for no
// list, so it needs ROCR's to hide them all.
void show_only_gpus(const std::string& list, Variables& variables) {
  variables["CUDA_VISIBLE_DEVICES"] = list;
  variables["HIP_VISIBLE_DEVICES"] = list;
  if (list.empty()) {
    variables["ROCR_VISIBLE_DEVICES"] = list;
  } else {
    variables.erase("ROCR_VISIBLE_DEVICES");
    variables["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";
  }
}

}  // namespace

Variables variables_for(const model::PoolProfile& pool, const model::Grants& grants,
                        Variables own) {
  std::string gpus;
  for (const model::Grant& grant : grants) {
    const std::string value = grant.devices.empty()
                                  ? fmt::format("{}", to_number(grant.amount))
                                  : fmt::format("{}", fmt::join(grant.devices, ","));
    own["POOLD_RESOURCE_" + absl::AsciiStrToUpper(grant.resource)] = value;
    if (grant.resource == kGpus) gpus = value;
    if (grant.resource == kCpus) {
      own.emplace("OMP_NUM_THREADS", std::to_string(std::max<Amount>(grant.amount / kWhole, 1)));
    }
  }
  own.insert(pool.config.env().variables().begin(), pool.config.env().variables().end());
  if (!gpus.empty() || pool.settings->node.are_gpus_declared) show_only_gpus(gpus, own);
  return own;
}

std::uint64_t memory_limit_for(const model::Grants& grants, const keeper::Welcome& keeper,
                               std::uint64_t own_limit) {
  const auto memory = std::ranges::find(grants, kMemory, &model::Grant::resource);
  if (memory == grants.end() || !keeper.memory_limits()) return own_limit;
  const std::uint64_t granted = memory->amount / kWhole;
  return own_limit == 0 ? granted : std::min(own_limit, granted);
}

bool has_devices(const model::Grants& grants) {
  return std::ranges::any_of(grants,
                             [](const model::Grant& grant) { return !grant.devices.empty(); });
}

std::optional<model::Grants> default_grants(const model::PoolProfile& pool,
                                            const std::string& handler) {
  Amounts amounts = pool.settings->handlers.at(handler).resources;
  amounts.merge(checked_amounts(pool.config.resources().amounts()));
  const auto& supplies = pool.settings->node.resources;
  model::Grants grants;
  for (const auto& [resource, amount] : amounts) {
    if (amount == 0) continue;
    const auto supply = supplies.find(resource);
    if (supply == supplies.end() || supply->second.amount < amount ||
        !supply->second.devices.empty()) {
      return std::nullopt;
    }
    grants.push_back({.resource = resource, .amount = amount});
  }
  return grants;
}

}  // namespace poold::node
