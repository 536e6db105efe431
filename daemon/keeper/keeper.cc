#include "keeper/keeper.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>

#include <csignal>

#include "common/random.h"
#include "common/text.h"
#include "keeper/log_sink.h"

namespace poold::keeper {
namespace {

// A server exits at once on the third SIGTERM or SIGINT. A fourth means that it is hung, and kills
// it.
constexpr std::uint32_t kMostStopRequests = 3;
// When a process is prepared for a long run. That is several times what the shortest commands take,
// and too soon for one that has filled its pipe to be held up noticeably.
constexpr auto kLongRunAfter = std::chrono::milliseconds(4);
// A child that has not reached its program by then is left as it is.
constexpr auto kLongestWaitForExec = std::chrono::seconds(2);
// What is not cleaned up by then is left to the next start.
constexpr auto kLongestCleanUp = std::chrono::seconds(10);

// Returns the limit as it was, if that was lower.
std::optional<rlimit> raise_descriptor_limit() {
  rlimit original{};
  getrlimit(RLIMIT_NOFILE, &original);
  if (original.rlim_cur == original.rlim_max) return std::nullopt;
  const rlimit raised{original.rlim_max, original.rlim_max};
  setrlimit(RLIMIT_NOFILE, &raised);
  return original;
}

// Signals are read from a descriptor, so that a child has no handlers to undo. Blocking SIGPIPE and
// SIGXFSZ makes a failed write an error.
int open_signal_descriptor() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGCHLD}) sigaddset(&signals, signal);
  const int fd = check(signalfd(-1, &signals, SFD_CLOEXEC), "cannot watch for signals");
  for (const int signal : {SIGPIPE, SIGXFSZ}) sigaddset(&signals, signal);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return fd;
}

}  // namespace

Keeper::Keeper(std::vector<std::string> argv)
    : signals_(io_),
      descriptor_limit_(raise_descriptor_limit()),
      id_(random_id()),
      server_(io_, std::move(argv),
              {.message = [this](ToKeeper& message, Inbox& inbox) { handle(message, inbox); },
               .lost = [this] { on_server_lost(); },
               .cannot_start = [this](const std::string& failure) { on_no_server(failure); },
               .ended = [this](int status) { on_server_ended(status); }}) {
  signals_.assign(open_signal_descriptor());
}

int Keeper::run() {
  // Orphans come here rather than to init, so the end of a tree can be seen.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  await_signals();
  if (std::uint64_t period = 0; sd_watchdog_enabled(0, &period) > 0) {
    feed_watchdog(std::chrono::microseconds(period));
  }
  server_.start();
  while (!exit_status_) {
    io_.run_one();
    server_.flush();
  }
  if (context_) clean_up();
  return *exit_status_;
}

void Keeper::clean_up() {
  const auto give_up = Process::Clock::now() + kLongestCleanUp;
  const auto is_busy = [this] {
    while (!killed_at_exit_.empty() && killed_at_exit_.back()->has_ended())
      killed_at_exit_.pop_back();
    return !killed_at_exit_.empty() || !unreaped_.empty() || context_->writing.backlog() > 0 ||
           context_->removing.backlog() > 0 || context_->removing_large.backlog() > 0;
  };
  while (is_busy()) {
    if (io_.run_one_until(give_up) == 0) return;
  }
  if (context_->cgroups) context_->cgroups->remove_spares();
  context_->ledger.clear();
}

void Keeper::await_signals() {
  signals_.async_read_some(
      asio::buffer(received_signals_), [this](const asio::error_code&, std::size_t bytes) {
        for (std::size_t i = 0; i < bytes / sizeof(signalfd_siginfo); ++i) {
          on_signal(static_cast<int>(received_signals_[i].ssi_signo));
        }
        server_.flush();  // Now, as a slot is idle until the server hears of the exit.
        await_signals();
      });
}

void Keeper::on_signal(int signal) {
  if (signal == SIGCHLD) return reap_children();
  ToServer message;
  if (signal == SIGHUP) {
    message.mutable_reload();
  } else {
    if (++stop_requests_ > kMostStopRequests) return server_.give_up();
    message.set_stop_requests(stop_requests_);
  }
  tell_server(message);
}

// All are reaped first, as a zombie orphan would pass for a leftover of its process group.
void Keeper::reap_children() {
  struct Reaped {
    std::shared_ptr<Process> process;
    int status = 0;
    rusage usage{};
  };
  std::vector<Reaped> reaped;
  std::optional<int> server_status;
  for (Reaped child;;) {
    const pid_t pid = wait4(-1, &child.status, WNOHANG, &child.usage);
    if (pid <= 0) break;
    if (pid == server_.pid()) server_status = child.status;
    if (auto entry = unreaped_.extract(pid)) {
      reaped.push_back({std::move(entry.mapped()), child.status, child.usage});
    }
  }
  for (const Reaped& child : reaped) child.process->reaped(child.status, child.usage);
  if (server_status) server_.reaped(*server_status);
}

// One timer serves all new processes. It is waiting whenever new_processes_ is not empty.
void Keeper::review_new_processes() {
  review_timer_.expires_after(kLongRunAfter);
  review_timer_.async_wait([this](const asio::error_code&) {
    const auto now = Process::Clock::now();
    std::erase_if(new_processes_, [now](const std::weak_ptr<Process>& entry) {
      const std::shared_ptr<Process> process = entry.lock();
      if (!process) return true;
      const auto age = now - process->started();
      return age >= kLongRunAfter && (process->prepare_for_long_run() || age > kLongestWaitForExec);
    });
    if (!new_processes_.empty()) review_new_processes();
  });
}

// A hung server is replaced here, which commands survive. systemd would end them too.
void Keeper::feed_watchdog(std::chrono::microseconds period) {
  notify("WATCHDOG=1");
  server_.ping_or_kill(period);
  watchdog_.expires_after(period / 4);
  watchdog_.async_wait([this, period](const asio::error_code&) { feed_watchdog(period); });
}

// sd_notify() blocks if the service manager is not reading.
void Keeper::notify(std::string lines) {
  constexpr std::size_t kMostWaiting = 1000;
  if (environment_or("NOTIFY_SOCKET").empty() || notifying_.backlog() > kMostWaiting) return;
  notifying_.run([lines = std::move(lines)] { sd_notify(0, lines.c_str()); });
}

void Keeper::handle(ToKeeper& message, Inbox& inbox) {
  if (message.has_hello()) return welcome(message.hello());
  if (!welcomed_) return;
  switch (message.message_case()) {
    case ToKeeper::kReady:
      notify("READY=1");
      lock_files_.post_notice("", context_->writing);
      break;
    case ToKeeper::kNotify: notify(message.notify()); break;
    case ToKeeper::kSpawn: spawn(*message.mutable_spawn(), inbox); break;
    case ToKeeper::kPeek: peek(message.peek()); break;
    case ToKeeper::kRelease: release(ProcessId::of(message.release())); break;
    case ToKeeper::kLease:
      if (!lease_) lease_.emplace(io_, processes_, server_);
      lease_->update(message.lease());
      break;
    case ToKeeper::kStop:
      if (const auto found = processes_.find(ProcessId::of(message.stop().key()));
          found != processes_.end()) {
        found->second->stop(message.stop().cause());
      }
      break;
    default: break;
  }
}

void Keeper::welcome(const Hello& hello) {
  ToServer message;
  Welcome& welcome = *message.mutable_welcome();
  welcome.set_version(kProtocolVersion);
  try {
    take_state_folder(hello);
  } catch (const std::runtime_error& error) {
    welcome.set_refusal(error.what());
    return server_.send(message);
  }
  welcome.set_keeper_id(id_);
  welcome.set_stop_requests(stop_requests_);
  welcome.set_cgroups(context_->cgroups.has_value());
  welcome.set_memory_limits(context_->cgroups && context_->cgroups->limits_memory());
  for (const auto& [id, process] : processes_) id.copy_to(welcome.add_held());
  welcomed_ = true;
  tell_server(message);
  for (const auto& [id, process] : processes_) {
    if (process->has_ended()) process->report_exit();
  }
}

void Keeper::take_state_folder(const Hello& hello) {
  if (context_ && context_->state_dir != hello.state_dir()) {
    throw std::runtime_error("state_dir cannot change in a restart; stop the daemon and start it");
  }
  for (const std::string& path : hello.lock_files()) lock_files_.lock(path);
  if (context_) return;
  // NOLINTNEXTLINE(modernize-make-unique): it cannot be moved.
  context_.reset(new Context{io_, hello.state_dir(), Ledger(hello.state_dir()),
                             CgroupTree::claim(server_.pid()), descriptor_limit_,
                             [this](const ToServer& message) { tell_server(message); },
                             open_file("/dev/null", O_RDONLY)});
}

void Keeper::spawn(Spawn& request, Inbox& inbox) {
  const ProcessId id = ProcessId::of(request.key());
  const std::vector<Fd> descriptors = id.is_worker() ? inbox.take_descriptors() : std::vector<Fd>();
  const auto [entry, is_new] = processes_.try_emplace(id);
  if (!is_new) return;
  const auto& process = entry->second = std::make_shared<Process>(*context_, request);
  if (process->started() - forgot_peak_at_ > std::chrono::milliseconds(250)) {
    forgot_peak_at_ = process->started();
    forget_peak_memory();
  }
  if (request.leased() && lease_ && lease_->is_over()) process->end_lease();
  process->start(request, descriptors);
  if (process->pid() == 0) return;
  unreaped_[process->pid()] = process;
  if (new_processes_.empty()) review_new_processes();
  new_processes_.push_back(process);
}

void Keeper::peek(const Peek& request) {
  if (const auto found = processes_.find(ProcessId::of(request.key())); found != processes_.end()) {
    found->second->peek(request);
  } else if (!request.has_larger_than()) {
    ToServer nothing;
    *nothing.mutable_output()->mutable_key() = request.key();
    nothing.mutable_output()->set_dropped_log_lines(dropped_log_lines());
    tell_server(nothing);
  }
}

void Keeper::release(ProcessId id) {
  if (const auto entry = processes_.extract(id)) entry.mapped()->release();
}

void Keeper::tell_server(const ToServer& message) {
  if (welcomed_) server_.send(message);
}

// Ends the warm workers, whose channels led to that server. Their ids sort first.
void Keeper::on_server_lost() {
  welcomed_ = false;
  if (lease_) lease_->forget_calls();
  while (!processes_.empty() && processes_.begin()->first.is_worker()) {
    release(processes_.begin()->first);
  }
}

// With no server to carry out a stop, the commands get until they end, or until a second signal.
void Keeper::on_no_server(const std::string& failure) {
  const std::string notice = "no server can start, though running commands carry on: " + failure;
  if (context_) lock_files_.post_notice(notice, context_->writing);
  notify("STATUS=" + printable(notice));
  if (stop_requests_ > 1 || (stop_requests_ == 1 && unreaped_.empty())) server_.give_up();
}

// The files of output that nobody stored are kept, for the next start to find.
void Keeper::on_server_ended(int status) {
  welcomed_ = false;
  for (const auto& [id, process] : processes_) {
    process->kill_tree();
    killed_at_exit_.push_back(process);
  }
  exit_status_ = status;
}

}  // namespace poold::keeper
