#pragma once

#include <map>
#include <memory>

#include "config/settings.h"
#include "engine/sweep.h"
#include "model/caller.h"

// What the owner of an edited task may have, whoever edits it.
namespace poold::service {

// The tokens that are valid now, by the owner that each stands for.
using TokensByOwner = std::map<std::uint64_t, std::shared_ptr<const model::Caller>>;

// For tasks that have had this edit. A token's rights cannot change, so they count only for a move.
engine::RightsCheck rights_check_for(const v1::TaskEdit& edit, TokensByOwner tokens,
                                     std::shared_ptr<const config::Settings> settings);

}  // namespace poold::service
