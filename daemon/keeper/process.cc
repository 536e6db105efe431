#include "keeper/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>

#include "keeper/spawn.h"

namespace poold::keeper {
namespace {

using namespace std::chrono_literals;

// Output of a command that runs this long goes to disk, to survive the loss of the keeper.
constexpr auto kPersistDelay = 1s;
// A killed tree is gone in microseconds, unless a process is stuck in the kernel.
constexpr auto kTreePollInterval = 2ms;
constexpr auto kLongestWaitForTree = 2s;

Fd input_from(const std::string& bytes) {
  if (bytes.empty()) return open_file("/dev/null", O_RDONLY);
  Fd file(check(memfd_create("stdin", MFD_CLOEXEC), "cannot hold the standard input"));
  write_all(file.get(), bytes, "cannot hold the standard input");
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

bool has_home(const Spawn& request) {
  return std::any_of(request.env().begin(), request.env().end(),
                     [](const std::string& variable) { return variable.starts_with("HOME="); });
}

std::int64_t nanoseconds_in(const timeval& time) {
  return time.tv_sec * 1'000'000'000 + time.tv_usec * 1'000;
}

}  // namespace

Process::Process(Surroundings& surroundings, const Spawn& request)
    : surroundings_(surroundings),
      id_(ProcessId::of(request.key())),
      kill_grace_(request.kill_grace_ns()),
      pipes_{Pipe{output::Stream::kStdout, asio::posix::stream_descriptor(surroundings.io)},
             Pipe{output::Stream::kStderr, asio::posix::stream_descriptor(surroundings.io)}},
      output_(output::folder_of(surroundings.state_dir, id_.task, id_.attempt),
              request.output_limit()),
      deadline_(surroundings.io),
      persist_timer_(surroundings.io) {
  id_.copy_to(exit_.mutable_key());
}

void Process::start(const Spawn& request, const std::vector<Fd>& descriptors) {
  try {
    launch(request, descriptors);
  } catch (const SpawnError& error) {
    fail(error.failure(), error.what());
  } catch (const std::system_error& error) {
    fail(FAILURE_SETUP, error.what());
  }
  if (pid_ == 0) return end();
  for (Pipe& pipe : pipes_) {
    if (pipe.end.is_open()) watch(pipe);
  }
  if (request.timeout_ns() > 0) {
    after(deadline_, Clock::duration(request.timeout_ns()), &Process::time_out);
  }
}

void Process::launch(const Spawn& request, const std::vector<Fd>& descriptors) {
  Launch launch;
  launch.argv.assign(request.argv().begin(), request.argv().end());
  launch.env.assign(request.env().begin(), request.env().end());
  launch.user = request.has_user() ? &request.user() : nullptr;
  launch.descriptor_limit = surroundings_.descriptor_limit;
  const std::string marker = id_.is_worker() ? fmt::format("POOLD_WORKER_ID={}", id_.attempt)
                                             : fmt::format("POOLD_TASK_ID={}", id_.task);
  launch.env.push_back(marker);

  if (request.cwd().empty() || !has_home(request)) make_scratch(request);
  launch.cwd = request.cwd().empty() ? scratch_.string() : request.cwd();
  if (!has_home(request)) launch.env.push_back("HOME=" + scratch_.string());

  const Fd input = input_from(request.input());
  launch.descriptors = {input.get()};
  std::vector<Fd> writing_ends;
  if (id_.is_worker()) {
    if (descriptors.size() != 2) throw std::system_error(EMFILE, std::generic_category());
    launch.descriptors.insert(launch.descriptors.end(),
                              {descriptors[1].get(), descriptors[1].get(), descriptors[0].get()});
  } else {
    for (Pipe& pipe : pipes_) {
      FdPair ends = make_pipe();
      pipe.end.assign(ends.ours.release());
      launch.descriptors.push_back(writing_ends.emplace_back(std::move(ends.theirs)).get());
    }
  }
  // Opening /dev/stdout needs the pipe's ownership.
  for (const int target : {STDOUT_FILENO, STDERR_FILENO}) {
    if (launch.user == nullptr) break;
    std::ignore = fchown(launch.descriptors[target], launch.user->uid(), launch.user->gid());
  }

  Fd cgroup;
  if (surroundings_.cgroups) {
    cgroup_ = surroundings_.cgroups->create(fmt::format("task-{}.{}", id_.task, id_.attempt),
                                            request.memory_limit());
    cgroup = open_file(cgroup_->path(), O_RDONLY | O_DIRECTORY);
    launch.cgroup = cgroup.get();
  } else if (request.memory_limit() > 0) {
    throw SpawnError(FAILURE_SETUP, "the memory limit cannot be enforced without a cgroup");
  }

  pid_ = spawn(launch);
  ledger_entry_ =
      surroundings_.ledger.record({pid_, marker, cgroup_ ? cgroup_->path() : "", scratch_});
}

void Process::make_scratch(const Spawn& request) {
  std::string path = environment_or("TMPDIR", "/tmp") + "/poold-task-XXXXXX";
  check(mkdtemp(path.data()) == nullptr ? -1 : 0, "cannot make a scratch folder");
  scratch_ = path;
  if (request.has_user()) {
    check(chown(path.c_str(), request.user().uid(), request.user().gid()),
          "cannot give the scratch folder to the pool's user");
  }
}

void Process::after(asio::steady_timer& timer, Clock::duration delay, void (Process::*action)()) {
  timer.expires_after(delay);
  timer.async_wait([self = shared_from_this(), action](const asio::error_code& cancelled) {
    if (!cancelled && !self->ended_) (*self.*action)();
  });
}

void Process::watch(Pipe& pipe) {
  pipe.end.async_wait(asio::posix::descriptor_base::wait_read,
                      [self = shared_from_this(), &pipe](const asio::error_code& closed) {
                        if (!closed && !self->ended_ && self->collect(pipe) != 0) self->watch(pipe);
                      });
}

ssize_t Process::collect(Pipe& pipe) {
  static std::array<char, 65536> buffer;
  const ssize_t size = read(pipe.end.native_handle(), buffer.data(), buffer.size());
  if (size <= 0 || exit_.failure() == FAILURE_OUTPUT) return size;
  if (output_.size() == 0) after(persist_timer_, kPersistDelay, &Process::persist_output);
  try {
    output_.append(pipe.stream, {buffer.data(), static_cast<std::size_t>(size)});
  } catch (const std::system_error& error) {
    fail(FAILURE_OUTPUT, error.what());
    kill_tree();
  }
  if (report_output_above_ && output_.size() > *report_output_above_) report_output();
  return size;
}

void Process::persist_output() {
  try {
    output_.persist();
  } catch (const std::system_error& error) {
    fail(FAILURE_OUTPUT, error.what());
    kill_tree();
  }
}

void Process::peek(const Peek& request) {
  if (!request.has_larger_than() || output_.size() > request.larger_than()) return report_output();
  report_output_above_ = output_.size();
}

void Process::report_output() {
  report_output_above_.reset();
  ToServer message;
  id_.copy_to(message.mutable_output()->mutable_key());
  message.mutable_output()->set_size(output_.size());
  message.mutable_output()->set_small_log(output_.small_log());
  surroundings_.tell_server(message);
}

void Process::fail(Failure failure, const std::string& text) {
  exit_.set_failure(failure);
  exit_.set_failure_text(text);
}

void Process::stop(StopCause cause) {
  if (pid_ == 0) return;
  exit_.set_stop_cause(std::max(exit_.stop_cause(), cause));
  if (std::exchange(stopping_, true)) return;
  for (const int signal : {SIGTERM, SIGCONT}) {
    if (cgroup_) {
      cgroup_->signal(signal);
    } else {
      kill(-pid_, signal);
    }
  }
  after(deadline_, kill_grace_, &Process::kill_tree);
}

void Process::kill_tree() {
  if (pid_ == 0) return;
  kill(-pid_, SIGKILL);
  if (cgroup_) cgroup_->kill();
}

void Process::reap() {
  kill_tree();
  int status = 0;
  rusage usage{};
  wait4(pid_, &status, 0, &usage);
  dying_group_ = std::exchange(pid_, 0);
  reaped_ = Clock::now();

  if (WIFEXITED(status)) exit_.set_code(WEXITSTATUS(status));
  if (WIFSIGNALED(status)) exit_.set_signal(WTERMSIG(status));
  exit_.set_run_time_ns((reaped_ - started_).count());
  exit_.set_cpu_time_ns(nanoseconds_in(usage.ru_utime) + nanoseconds_in(usage.ru_stime));
  exit_.set_peak_memory(static_cast<std::uint64_t>(usage.ru_maxrss) * 1024);
  if (status != 0 && cgroup_ && cgroup_->ran_out_of_memory()) {
    fail(FAILURE_OUT_OF_MEMORY, "out of memory");
  }
  end_if_tree_is_gone();
}

void Process::end_if_tree_is_gone() {
  if (dying_group_ == 0) return;
  const bool gone = kill(-dying_group_, 0) != 0 && (!cgroup_ || cgroup_->try_remove());
  if (gone || Clock::now() - reaped_ > kLongestWaitForTree) return end();
  after(deadline_, kTreePollInterval, &Process::end_if_tree_is_gone);
}

void Process::end() {
  dying_group_ = 0;
  for (Pipe& pipe : pipes_) {
    if (!pipe.end.is_open()) continue;
    // Bounded, because a process that escaped the kill could write for ever.
    ssize_t left = fcntl(pipe.end.native_handle(), F_GETPIPE_SZ);
    for (ssize_t size = 0; left > 0 && (size = collect(pipe)) > 0;) left -= size;
    pipe.end.close();
  }
  ended_ = true;
  deadline_.cancel();
  persist_timer_.cancel();
  output_.finish();
  if (cgroup_) cgroup_->try_remove();
  exit_.set_output_size(output_.size());
  exit_.set_small_log(output_.small_log());

  std::error_code ignored;
  if (!scratch_.empty() && rmdir(scratch_.c_str()) != 0) {
    std::filesystem::remove_all(scratch_, ignored);
  }
  ledger_entry_ = {};
  report_exit();
}

void Process::report_exit() const {
  ToServer message;
  *message.mutable_exit() = exit_;
  surroundings_.tell_server(message);
}

}  // namespace poold::keeper
