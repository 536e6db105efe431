#pragma once

#include "fleet/wire.h"
#include "model/remote.h"

// The server's reading of a node's greeting. Both functions throw a Refusal.
namespace poold::fleet {

// The newest that both sides speak.
std::uint32_t agree_on_version(const wire::Greeting& greeting);

// Takes only what a node may say of itself.
model::Greeting checked_greeting(const wire::Greeting& greeting);

}  // namespace poold::fleet
