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

// A new process copies the keeper's descriptors, which with thousands of commands running costs
// several times what the rest of its start does. So once there are this many, the pipes of running
// commands are moved to high numbers, and a child copies only the low ones.
inline constexpr int kManyDescriptors = 128;
inline constexpr int kFirstHighDescriptor = 4096;

// What all of a keeper's processes share.
struct Context {
  asio::io_context& io;
  std::filesystem::path state_dir;
  Ledger ledger;
  std::optional<CgroupTree> cgroups;
  std::optional<rlimit> descriptor_limit;  // As it was, if the keeper raised its own.
  std::function<void(const ToServer&)> tell_server;
  Fd no_input;
  std::size_t high_descriptors = 0;

  // A thread for each kind of blocking work, so that none waits for a slower kind.
  Background writing{io, "output"};
  Background syncing{io, "output-sync"};
  Background fetching{io, "files"};
  Background removing{io, "scratch"};
  Background removing_large{io, "scratch-large"};
};

}  // namespace poold::keeper
