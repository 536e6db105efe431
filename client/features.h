#pragma once

#include "client/connection.h"

namespace poold::client {

// A daemon of release 1.0 ignores the fields that it does not know, and would run a task without
// its GPU or past its key. These throw Error instead. They ask the daemon only if such a field is
// set, and until it has proved newer.
void require_support(Connection& connection, const v1::TaskSpec& spec);
void require_support(Connection& connection, const v1::TaskEdit& edit);
void require_support(Connection& connection, const v1::PoolConfig& config);
// A condition that is ignored would select more tasks, and at worst all of them.
void require_support(Connection& connection, const v1::TaskFilter& filter);
void require_support(Connection& connection, const v1::ListTasksRequest& request);

}  // namespace poold::client
