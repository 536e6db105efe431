#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "keeper/ledger.h"
#include "keeper/protocol.pb.h"

namespace poold::keeper {

// Files for a child to write into its scratch folder, as its own user. Their data follows its
// standard input, one after another, and the child cuts that off.
struct Delivery {
  struct File {
    std::string path;
    std::size_t size = 0;
    mode_t mode = 0;
  };

  off_t input_size = 0;
  std::vector<std::string> folders;
  std::vector<File> files;
};

// How to start a process. It gets a session of its own, default signals, and only the descriptors
// given.
struct Launch {
  std::vector<std::string> argv;
  std::vector<std::string> env;  // Its PATH is where the program is looked up.
  std::string program;           // Empty means the first of argv.
  std::string cwd;               // Empty means the keeper's.
  std::string scratch;           // A folder to make first, if any.
  Delivery delivery;
  // The child gets these as 0, 1, 2 and so on. Each must be at least the number that it is to get,
  // or it would be overwritten before its turn.
  std::vector<int> descriptors;
  // If not empty, the child starts on the keeper's own table of descriptors, and copies only the
  // part up to the highest that it needs. These stay open until it has.
  std::vector<Fd> lent_descriptors;
  // Follows `descriptors`, and is closed when the program starts: the ledger, or the program
  // itself.
  int private_descriptor = -1;
  std::optional<Ledger::Entry> ledger_entry;
  std::optional<User> user;
  std::optional<mode_t> umask;
  std::optional<rlimit> descriptor_limit;
  int cgroup = -1;  // A descriptor of the cgroup to run in.
  bool has_memory_limit = false;
  // The server outlives the keeper just long enough to clean up, and is never a script for /bin/sh.
  bool is_server = false;
};

// Written by a child before its program starts. Read it once the child has been reaped.
struct LaunchReport {
  enum class Step { kNone, kCgroup, kDescriptors, kScratch, kUser, kDirectory, kFiles, kProgram };

  Step failed_step = Step::kNone;
  int error = 0;
  bool program_exists = false;
  bool program_is_executable = false;
  std::array<char, 256> program_start{};  // Ends in NUL.
};

// All that a child needs, prepared beforehand because it must not allocate.
struct LaunchPlan {
  Launch launch;
  std::vector<char*> argv;  // After one spare place, for running a script with /bin/sh.
  std::vector<char*> env;
  std::vector<std::string> candidates;
  pid_t keeper = 0;
  bool must_join_cgroup = false;
  bool shares_descriptors = false;
  LaunchReport* report = nullptr;
};

// The life of a child until its program starts, given its LaunchPlan. Whatever can block, such as
// a folder on a hung mount, is touched here, where it holds up this process alone. The child may
// be running in the keeper's memory, so it makes only raw system calls.
[[noreturn]] void run_child(void* plan);

}  // namespace poold::keeper
