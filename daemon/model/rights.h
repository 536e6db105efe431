#pragma once

#include "config/settings.h"
#include "model/caller.h"
#include "model/spec.h"

// Who may submit what. The checks throw a Refusal.
namespace poold::model {

void check_permission(const Caller& caller, const v1::TaskSpec& spec);
// By the settings of this moment, as a stream, a retry or a tick can come long after the user's
// first call.
void check_open_to_users(const config::Users& users, const v1::TaskSpec& spec);

Owner owner_for(const Caller& caller, const v1::TaskSpec& spec);

}  // namespace poold::model
