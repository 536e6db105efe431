#pragma once

#include <sys/resource.h>

#include <asio/io_context.hpp>
#include <functional>
#include <optional>

#include "keeper/background.h"
#include "keeper/cgroup.h"
#include "keeper/ledger.h"
#include "keeper/protocol.pb.h"

namespace poold::keeper {

// What all of a keeper's processes share.
struct Surroundings {
  asio::io_context& io;
  std::filesystem::path state_dir;
  Ledger ledger;
  std::optional<CgroupTree> cgroups;
  std::optional<rlimit> descriptor_limit;  // As it was, if the keeper raised its own.
  std::function<void(const ToServer&)> tell_server;
  Fd no_input;

  // Apart, so that none waits for a slower one.
  Background writing{io, "output"};
  Background syncing{io, "output-sync"};
  Background removing{io, "scratch"};
  Background removing_large{io, "scratch-large"};
};

}  // namespace poold::keeper
