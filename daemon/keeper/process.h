#pragma once

#include <sys/resource.h>

#include <array>
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/steady_timer.hpp>
#include <functional>
#include <memory>
#include <optional>

#include "keeper/cgroup.h"
#include "keeper/channel.h"
#include "keeper/ledger.h"
#include "output/writer.h"

namespace poold::keeper {

// What all of a keeper's processes share.
struct Surroundings {
  asio::io_context& io;
  std::filesystem::path state_dir;
  Ledger ledger;
  std::optional<CgroupTree> cgroups;
  rlimit descriptor_limit;  // As it was before the keeper raised its own.
  std::function<void(const ToServer&)> tell_server;
};

// One command or warm worker, from its start until its exit is released.
class Process : public std::enable_shared_from_this<Process> {
 public:
  Process(Surroundings& surroundings, const Spawn& request);

  // A failure to start is reported like any exit. `descriptors` are those of a warm worker.
  void start(const Spawn& request, const std::vector<Fd>& descriptors);

  // Zero unless the main process has yet to be reaped.
  pid_t pid() const { return pid_; }
  bool has_ended() const { return ended_; }

  void stop(StopCause cause);
  void kill_tree();
  void peek(const Peek& request);

  // Call when the main process is a zombie, whose pid still protects its group from reuse.
  void reap();
  // Call after other children were reaped, as they may have been the last of this tree.
  void end_if_tree_is_gone();

  void report_exit() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Pipe {
    output::Stream stream;
    asio::posix::stream_descriptor end;
  };

  void launch(const Spawn& request, const std::vector<Fd>& descriptors);
  void make_scratch(const Spawn& request);
  void after(asio::steady_timer& timer, Clock::duration delay, void (Process::*action)());

  void watch(Pipe& pipe);
  // Bytes read; zero at the end; negative if there is nothing yet.
  ssize_t collect(Pipe& pipe);
  void persist_output();
  void report_output();
  void fail(Failure failure, const std::string& text);

  void time_out() { stop(STOP_CAUSE_TIMEOUT); }
  void end();

  Surroundings& surroundings_;
  const ProcessId id_;
  const Clock::duration kill_grace_;
  const Clock::time_point started_ = Clock::now();

  pid_t pid_ = 0;
  pid_t dying_group_ = 0;  // From the reaping of the main process until the end.
  Clock::time_point reaped_;
  std::optional<Cgroup> cgroup_;
  std::filesystem::path scratch_;
  Cleanup ledger_entry_;

  std::array<Pipe, 2> pipes_;
  output::Writer output_;
  std::optional<std::uint64_t> report_output_above_;

  asio::steady_timer deadline_;  // The timeout, then the kill grace, then the wait for the tree.
  asio::steady_timer persist_timer_;
  bool stopping_ = false;
  bool ended_ = false;
  Exit exit_;
};

}  // namespace poold::keeper
