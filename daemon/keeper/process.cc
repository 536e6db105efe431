#include "keeper/process.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>

#include "keeper/scratch.h"

namespace poold::keeper {
namespace {

// A lingering tree is polled often at first, as most are gone at once, and then ever less often.
constexpr std::chrono::nanoseconds kFirstPollInterval = std::chrono::microseconds(100);
constexpr std::chrono::nanoseconds kLongestPollInterval = std::chrono::milliseconds(50);
// A killed tree is gone in microseconds, unless a process is stuck in the kernel.
constexpr auto kLongestWaitForTree = std::chrono::seconds(2);
// The exit waits for the removal of the scratch folder, unless that is larger or slower than this.
constexpr std::uint64_t kSmallScratchEntries = 1000;
constexpr auto kLongestWaitForScratch = std::chrono::seconds(1);
// Reading a few small files takes longer only on a disk that hangs.
constexpr auto kLongestWaitForFiles = std::chrono::minutes(1);

// Frees the request's data, which would otherwise count in the command's peak memory.
Fd input_from(Spawn& request, Launch& launch) {
  constexpr off_t kLarge = 256 << 10;
  if (request.input().empty() && request.put().empty()) return {};
  Fd file(check(memfd_create("stdin", MFD_CLOEXEC), "cannot hold the standard input"));
  write_all(file.get(), request.input(), "cannot hold the standard input");
  launch.delivery = plan_delivery(request, file.get(), request.input().size());
  std::string().swap(*request.mutable_input());
  if (lseek(file.get(), 0, SEEK_CUR) > kLarge) forget_peak_memory();
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

std::int64_t nanoseconds_in(const timeval& time) {
  return time.tv_sec * 1'000'000'000 + time.tv_usec * 1'000;
}

}  // namespace

Process::Process(Context& context, const Spawn& request)
    : context_(context),
      id_(ProcessId::of(request.key())),
      is_leased_(request.leased()),
      kill_grace_(request.kill_grace_ns()),
      linger_(request.linger_ns()),
      timeout_at_(request.timeout_ns() > 0 ? started_ + Clock::duration(request.timeout_ns())
                                           : Clock::time_point::max()),
      timer_(context.io) {
  id_.copy_to(exit_.mutable_key());
}

void Process::start(Spawn& request, const std::vector<Fd>& descriptors) {
  // A process outlives its capture's last write, so the capture cannot call a dead one.
  capture_ = std::make_shared<Capture>(context_, id_, request.output_limit(),
                                       [this](const std::string& failure) {
                                         fail(FAILURE_OUTPUT, failure);
                                         kill_tree();
                                       });
  try {
    if (!exit_.lease_ended()) launch(request, descriptors);
  } catch (const SpawnError& error) {
    fail(error.failure(), error.what());
  } catch (const std::exception& error) {
    fail(FAILURE_SETUP, error.what());
  }
  if (pid_ == 0) return clean_up();
  if (request.timeout_ns() > 0) after(timeout_at_ - Clock::now(), &Process::time_out);
}

Launch Process::launch_for(Spawn& request) {
  Launch launch;
  for (std::string& word : *request.mutable_argv()) launch.argv.push_back(std::move(word));
  bool has_home = false;
  launch.env.reserve(request.env_size() + 2);
  for (std::string& variable : *request.mutable_env()) {
    has_home |= variable.starts_with("HOME=");
    launch.env.push_back(std::move(variable));
  }
  if (request.has_user()) launch.user = request.user();
  if (request.cwd().empty() || !has_home) launch.scratch = scratch_ = new_scratch_path(launch.user);
  if (!has_home) launch.env.push_back("HOME=" + scratch_);
  launch.cwd = request.cwd().empty() ? scratch_ : request.cwd();
  if (request.has_umask()) launch.umask = request.umask();
  launch.descriptor_limit = context_.descriptor_limit;
  if (!request.get().empty()) {
    fetch_ = std::make_shared<Fetch>(Fetch{
        scratch_, {request.get().begin(), request.get().end()}, request.get_limit(), launch.user});
  }

  launch.has_memory_limit = request.memory_limit() > 0;
  if (context_.cgroups) {
    cgroup_ = context_.cgroups->take(request.memory_limit());
    launch.cgroup = cgroup_->folder();
  } else if (launch.has_memory_limit) {
    throw SpawnError(FAILURE_SETUP, "the memory limit cannot be enforced without a cgroup");
  }

  launch.env.push_back(id_.is_worker() ? fmt::format("POOLD_WORKER_ID={}", id_.attempt)
                                       : fmt::format("POOLD_TASK_ID={}", id_.task));
  launch.ledger_entry =
      context_.ledger.take_slot({launch.env.back(), cgroup_ ? cgroup_->path() : "", scratch_});
  launch.private_descriptor = context_.ledger.file();
  ledger_slot_ = launch.ledger_entry->slot;
  return launch;
}

void Process::launch(Spawn& request, const std::vector<Fd>& descriptors) {
  Launch launch = launch_for(request);
  Fd input = input_from(request, launch);
  const int input_fd = input ? input.get() : context_.no_input.get();
  std::array<Fd, 2> pipes;
  if (id_.is_worker()) {
    if (descriptors.size() != 2) throw std::system_error(EMFILE, std::generic_category());
    launch.descriptors = {input_fd, descriptors[1].get(), descriptors[1].get(),
                          descriptors[0].get()};
  } else {
    pipes = capture_->open_pipes();
    launch.descriptors = {input_fd, pipes[0].get(), pipes[1].get()};
  }
  // Opening /dev/stdout needs the pipe's ownership.
  for (const int target : {STDOUT_FILENO, STDERR_FILENO}) {
    if (!launch.user) break;
    std::ignore = fchown(launch.descriptors[target], launch.user->uid(), launch.user->gid());
  }
  if (context_.high_descriptors > 0 && !id_.is_worker()) {
    for (Fd* fd : {&input, &pipes[0], &pipes[1]}) launch.lent_descriptors.push_back(std::move(*fd));
  }
  spawning_ = std::make_unique<Spawning>(std::move(launch));
  pid_ = group_ = spawning_->pid();
}

bool Process::prepare_for_long_run() {
  if (phase_ != Phase::kRunning) return true;
  capture_->watch();
  if (cgroup_) cgroup_->retire();
  if (spawning_ && spawning_->is_running_its_program()) spawning_.reset();
  return !spawning_ || !spawning_->shares_memory();
}

void Process::after(Clock::duration delay, void (Process::*action)()) {
  timer_.expires_after(delay);
  // A wait that has already expired cannot be cancelled, so the handler checks that it is current.
  timer_.async_wait([self = shared_from_this(), action, phase = phase_,
                     expiry = timer_.expiry()](const asio::error_code& cancelled) {
    if (!cancelled && self->phase_ == phase && self->timer_.expiry() == expiry) (*self.*action)();
  });
}

void Process::fail(Failure failure, const std::string& text) {
  exit_.set_failure(failure);
  exit_.set_failure_text(text);
}

void Process::stop(StopCause cause) {
  if (phase_ > Phase::kLingering) return;
  // A stop that finds the main process exited has stopped nothing. It only cuts the linger short.
  siginfo_t zombie{};
  if (phase_ == Phase::kRunning && !is_stopping_) {
    waitid(P_PID, pid_, &zombie, WEXITED | WNOHANG | WNOWAIT);
  }
  if (zombie.si_pid != 0 || (phase_ == Phase::kLingering && !is_stopping_)) {
    linger_until_ = Clock::now();
    return;
  }
  exit_.set_stop_cause(std::max(exit_.stop_cause(), cause));
  if (std::exchange(is_stopping_, true) || killed_at_) return;
  for (const int signal : {SIGTERM, SIGCONT}) {
    // Until it runs its program, the main process may be outside its cgroup.
    const bool has_cgroup = cgroup_ && cgroup_->has_live_processes();
    has_cgroup ? cgroup_->signal(signal) : signal_group(signal);
  }
  after(kill_grace_, &Process::kill_tree);
}

void Process::end_lease() {
  if (phase_ > Phase::kLingering) return;
  const bool has_started = capture_ != nullptr;
  if (has_started) stop(STOP_CAUSE_NONE);
  exit_.set_lease_ended(!has_started || is_stopping_);
}

// A child that has only just been made leads no group yet.
void Process::signal_group(int signal) const {
  if (group_ != 0 && kill(-group_, signal) != 0 && pid_ != 0) kill(pid_, signal);
}

void Process::kill_tree() {
  if (phase_ > Phase::kLingering) return;
  signal_group(SIGKILL);
  if (cgroup_) cgroup_->kill();
  killed_at_ = Clock::now();
  poll_interval_ = kFirstPollInterval;
  if (phase_ == Phase::kRunning) after(kLongestWaitForTree, &Process::give_up_on_main_process);
}

// It is stuck in the kernel, as on a hung mount, and will run no more of its own code.
void Process::give_up_on_main_process() {
  exit_.set_signal(SIGKILL);
  exit_.set_run_time_ns((Clock::now() - started_).count());
  clean_up();
}

void Process::reaped(int status, const rusage& usage) {
  pid_ = 0;
  const std::optional<SpawnError> error = spawning_ ? spawning_->failure() : std::nullopt;
  spawning_.reset();
  if (phase_ != Phase::kRunning) return;
  phase_ = Phase::kLingering;
  const Clock::time_point now = Clock::now();
  if (error) {
    fail(error->failure(), error->what());
  } else {
    if (WIFEXITED(status)) exit_.set_code(WEXITSTATUS(status));
    if (WIFSIGNALED(status)) exit_.set_signal(WTERMSIG(status));
    exit_.set_run_time_ns((now - started_).count());
    exit_.set_cpu_time_ns(nanoseconds_in(usage.ru_utime) + nanoseconds_in(usage.ru_stime));
    exit_.set_peak_memory(static_cast<std::uint64_t>(usage.ru_maxrss) * 1024);
  }
  if (status != 0 && cgroup_ && cgroup_->ran_out_of_memory()) {
    fail(FAILURE_OUT_OF_MEMORY, "out of memory");
    cgroup_->retire();
  }
  const bool was_cut_short = is_stopping_ || killed_at_ || linger_until_ != Clock::time_point();
  linger_until_ = was_cut_short ? now : std::min(now + linger_, timeout_at_);
  poll_interval_ = kFirstPollInterval;
  await_tree();
}

void Process::await_tree() {
  if (group_ != 0 && kill(-group_, 0) != 0 && errno == ESRCH) group_ = 0;
  const bool is_gone = group_ == 0 && !(cgroup_ && cgroup_->is_populated());
  const Clock::time_point now = Clock::now();
  // Without a cgroup, a process that has left the group shows only by holding a pipe.
  if (is_gone && (now >= linger_until_ || capture_->has_reached_end())) return clean_up();
  if (killed_at_ && now - *killed_at_ > kLongestWaitForTree) return clean_up();
  if (!killed_at_ && now >= linger_until_) {
    exit_.set_leftovers_killed(!is_stopping_ && !id_.is_worker() &&
                               (group_ != 0 || cgroup_->has_live_processes()));
    kill_tree();
  }
  capture_->watch();
  after(poll_interval_, &Process::await_tree);
  poll_interval_ = std::min(2 * poll_interval_, kLongestPollInterval);
}

void Process::clean_up() {
  phase_ = Phase::kCleaningUp;
  timer_.cancel();
  if (cgroup_) context_.cgroups->give_back(*std::exchange(cgroup_, std::nullopt));
  capture_->finish([self = shared_from_this()](const output::Writer& log) {
    self->exit_.set_output_size(log.size());
    if (!log.small_log().empty()) self->exit_.set_small_log(log.small_log());
    self->fetch_files();
  });
}

void Process::fetch_files() {
  const bool has_run = exit_.has_code() || exit_.has_signal();
  if (!fetch_ || !has_run || is_released_) return remove_scratch_folder();
  after(kLongestWaitForFiles, &Process::give_up_on_files);
  const auto found = std::make_shared<Exit>();
  context_.fetching.run([found, fetch = fetch_] { *found = fetch->run(); },
                        [found, self = shared_from_this()] {
                          if (!std::exchange(self->fetch_, nullptr)) return;
                          self->exit_.mutable_files()->Swap(found->mutable_files());
                          self->exit_.set_get_failure(found->get_failure());
                          self->remove_scratch_folder();
                        });
}

void Process::give_up_on_files() {
  fetch_.reset();
  exit_.set_get_failure("cannot get its files: the scratch folder's disk does not answer");
  remove_scratch_folder();
}

void Process::remove_scratch_folder() {
  const auto free_ledger_slot = [&ledger = context_.ledger, slot = ledger_slot_] {
    if (slot) ledger.free_slot(*slot);
  };
  if (scratch_.empty()) {
    free_ledger_slot();
    return end();
  }
  after(kLongestWaitForScratch, &Process::end);
  const auto is_gone = std::make_shared<bool>();
  context_.removing.run(
      [is_gone, folder = scratch_] { *is_gone = remove_scratch(folder, kSmallScratchEntries); },
      [is_gone, free_ledger_slot, self = shared_from_this()] {
        if (*is_gone) {
          free_ledger_slot();
        } else {
          self->context_.removing_large.run([folder = self->scratch_] { remove_scratch(folder); },
                                            free_ledger_slot);
        }
        self->end();
      });
}

void Process::end() {
  if (std::exchange(phase_, Phase::kEnded) == Phase::kEnded) return;
  timer_.cancel();
  is_released_ ? capture_->release() : report_exit();
}

void Process::report_exit() const { context_.tell_server(exit_message_); }

void Process::release() {
  is_released_ = true;
  has_ended() ? capture_->release() : kill_tree();
}

}  // namespace poold::keeper
