#pragma once

#include <map>
#include <optional>
#include <string>

#include "keeper/protocol.pb.h"
#include "model/assignment.h"

// What an attempt's grants mean for the process that runs it.
namespace poold::node {

using Variables = std::map<std::string, std::string>;

// The pool's variables, then `own`, then those that say which devices and amounts the process has.
// The number of threads is only a default, which `own` overrides.
Variables variables_for(const model::PoolProfile& pool, const model::Grants& grants, Variables own);

// The lower of `own_limit` and the granted memory, if this keeper can enforce that. Zero is none.
std::uint64_t memory_limit_for(const model::Grants& grants, const keeper::Welcome& keeper,
                               std::uint64_t own_limit = 0);

bool has_devices(const model::Grants& grants);

// What a call that asks for nothing will be granted. Absent if it will be refused, or if that
// depends on which devices are free then.
std::optional<model::Grants> default_grants(const model::PoolProfile& pool,
                                            const std::string& handler);

}  // namespace poold::node
