#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/units.h"

// Slurm's three commands. These block, and throw std::runtime_error with one line that says why.
namespace poold::launcher::slurm {

struct Job {
  enum class Stage { kPending, kRunning, kEnding, kEnded };

  std::string id;
  std::string name;
  Stage stage = Stage::kPending;
  std::string state;  // In Slurm's words, as is the reason.
  std::string reason;
  std::optional<Duration> time_left;  // Nothing if it has no limit.
};

// Returns the job's id. The script goes to standard input, and into no command line.
std::string submit(const std::string& name, const std::vector<std::string>& args,
                   std::string script);
// This user's jobs. Slurm lists one for some minutes after its end.
std::vector<Job> list();
void cancel(const std::vector<std::string>& ids);

// For what list() has squeue print.
std::vector<Job> parse_listing(const std::string& text);

}  // namespace poold::launcher::slurm
