#pragma once

#include <optional>
#include <string>

#include "common/posix.h"
#include "poolctl/session.h"

namespace poold::ctl {

// The options that submit, run and batch share. Functions throw std::invalid_argument.
class TaskOptions {
 public:
  void declare(Syntax& syntax);
  // Adds --payload and --payload-file.
  void declare_payload(Syntax& syntax);

  // With `needs_work` false, a command may have neither argv nor a shell string yet.
  v1::TaskSpec spec(Session& session, bool needs_work = true) const;
  // Another command, with this one's directory, variables and shell.
  v1::TaskSpec shell_command(Session& session, const std::string& script) const;
  // Commands then get no directory, PATH or umask from here, so the daemon need not be there.
  void leave_out_surroundings() { passes_surroundings_ = false; }
  bool waits_for_room() const { return wait_for_room_; }
  bool reads_standard_input() const { return input_file_ == "-"; }

 private:
  void declare_command(Syntax& syntax);
  v1::Command command(Session& session) const;
  v1::Call call(Session& session) const;

  v1::TaskSpec spec_;
  v1::Command command_;
  std::optional<std::string> shell_;
  std::optional<std::string> handler_;
  std::optional<std::string> payload_;
  std::optional<std::string> payload_file_;
  std::optional<std::string> input_file_;
  bool inherit_env_ = false;
  bool passes_surroundings_ = true;
  bool wait_for_room_ = false;
};

}  // namespace poold::ctl
