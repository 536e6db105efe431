#include "keeper/keeper.h"

#include <spdlog/spdlog.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>

#include <csignal>
#include <random>

namespace poold::keeper {
namespace {

// The server exits at once on the third, unless it is hung.
constexpr std::uint32_t kMostStopRequests = 3;

// Returns the limit as it was.
rlimit raise_descriptor_limit() {
  rlimit original{};
  getrlimit(RLIMIT_NOFILE, &original);
  const rlimit raised{original.rlim_max, original.rlim_max};
  setrlimit(RLIMIT_NOFILE, &raised);
  return original;
}

std::uint64_t random_id() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>(1)(source);
}

}  // namespace

Keeper::Keeper(std::vector<std::string> server_argv)
    : signals_(io_, SIGTERM, SIGINT, SIGHUP),
      watchdog_(io_),
      descriptor_limit_(raise_descriptor_limit()),
      id_(random_id()),
      server_(io_, std::move(server_argv),
              {[this](const ToKeeper& message, Inbox& inbox) { handle(message, inbox); },
               [this] { on_server_lost(); }, [this](int status) { on_server_ended(status); }}) {
  signals_.add(SIGCHLD);
}

int Keeper::run() {
  // Orphans come here rather than to init, so the end of a tree can be seen.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  await_signal();
  if (std::uint64_t period = 0; sd_watchdog_enabled(0, &period) > 0) {
    feed_watchdog(std::chrono::microseconds(period));
  }
  server_.start();
  while (!exit_status_ || !abandoned_.empty()) {
    io_.run_one();
    std::erase_if(abandoned_, [](const auto& process) { return process->has_ended(); });
  }
  return *exit_status_;
}

void Keeper::await_signal() {
  signals_.async_wait([this](const asio::error_code&, int signal) {
    if (signal == SIGCHLD) {
      reap_children();
    } else if (signal == SIGHUP) {
      ToServer message;
      message.mutable_reload();
      tell_server(message);
    } else {
      ++stop_requests_ > kMostStopRequests ? server_.give_up() : forward_stop_requests();
    }
    await_signal();
  });
}

void Keeper::reap_children() {
  const auto for_each_process = [this](const auto& visit) {
    for (const auto& [id, process] : processes_) visit(*process);
    for (const auto& process : abandoned_) visit(*process);
  };
  bool reaped_an_orphan = false;
  for (;;) {
    siginfo_t child{};
    if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) != 0 || child.si_pid == 0) break;
    Process* owner = nullptr;
    for_each_process([&](Process& process) {
      if (process.pid() == child.si_pid) owner = &process;
    });
    if (owner != nullptr) {
      owner->reap();
    } else if (child.si_pid == server_.pid()) {
      server_.reap();
    } else {
      waitpid(child.si_pid, nullptr, 0);
      reaped_an_orphan = true;
    }
  }
  if (reaped_an_orphan) for_each_process([](Process& process) { process.end_if_tree_is_gone(); });
}

// A hung server is replaced here, which commands survive. systemd would end them too.
void Keeper::feed_watchdog(std::chrono::microseconds period) {
  sd_notify(0, "WATCHDOG=1");
  server_.check_pulse(period);
  watchdog_.expires_after(period / 4);
  watchdog_.async_wait([this, period](const asio::error_code&) { feed_watchdog(period); });
}

void Keeper::handle(const ToKeeper& message, Inbox& inbox) {
  if (message.has_hello()) return welcome(message.hello());
  if (!welcomed_) return;
  switch (message.message_case()) {
    case ToKeeper::kReady: sd_notify(0, "READY=1"); break;
    case ToKeeper::kNotify: sd_notify(0, message.notify().c_str()); break;
    case ToKeeper::kSpawn: spawn(message.spawn(), inbox); break;
    case ToKeeper::kPeek: peek(message.peek()); break;
    case ToKeeper::kRelease: release(ProcessId::of(message.release())); break;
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
    move_in(hello);
  } catch (const std::runtime_error& error) {
    welcome.set_refusal(error.what());
    return server_.send(message);
  }
  welcome.set_keeper_id(id_);
  welcome.set_stop_requests(stop_requests_);
  welcome.set_cgroups(surroundings_->cgroups.has_value());
  welcome.set_memory_limits(surroundings_->cgroups && surroundings_->cgroups->limits_memory());
  for (const auto& [id, process] : processes_) id.copy_to(welcome.add_held());
  welcomed_ = true;
  tell_server(message);
  for (const auto& [id, process] : processes_) {
    if (process->has_ended()) process->report_exit();
  }
}

void Keeper::move_in(const Hello& hello) {
  if (surroundings_ && surroundings_->state_dir != hello.state_dir()) {
    throw std::runtime_error("state_dir cannot change in a restart; stop the daemon and start it");
  }
  for (const std::string& path : hello.lock_files()) {
    Fd& lock = locks_[path];
    if (!lock) lock = try_lock_file(path);
    if (!lock) {
      throw std::runtime_error("another poold is running: it holds " + path +
                               "; stop it, or give this one its own --state-dir and --listen");
    }
    fchmod(lock.get(), 0644);  // Clients look at it.
  }
  if (surroundings_) return;
  surroundings_.emplace(Surroundings{io_, hello.state_dir(), Ledger(hello.state_dir()),
                                     CgroupTree::claim(server_.pid()), descriptor_limit_,
                                     [this](const ToServer& message) { tell_server(message); }});
}

void Keeper::spawn(const Spawn& request, Inbox& inbox) {
  const ProcessId id = ProcessId::of(request.key());
  const std::vector<Fd> descriptors = id.is_worker() ? inbox.take_descriptors() : std::vector<Fd>();
  const auto [entry, is_new] = processes_.try_emplace(id);
  if (!is_new) return;
  entry->second = std::make_shared<Process>(*surroundings_, request);
  entry->second->start(request, descriptors);
}

void Keeper::peek(const Peek& request) {
  if (const auto found = processes_.find(ProcessId::of(request.key())); found != processes_.end()) {
    found->second->peek(request);
  } else if (!request.has_larger_than()) {
    ToServer nothing;
    *nothing.mutable_output()->mutable_key() = request.key();
    tell_server(nothing);
  }
}

void Keeper::release(ProcessId id) {
  auto entry = processes_.extract(id);
  if (!entry || entry.mapped()->has_ended()) return;
  entry.mapped()->kill_tree();
  abandoned_.push_back(std::move(entry.mapped()));
}

void Keeper::tell_server(const ToServer& message) {
  if (welcomed_) server_.send(message);
}

void Keeper::forward_stop_requests() {
  ToServer message;
  message.set_stop_requests(stop_requests_);
  tell_server(message);
}

// Warm workers talked to that server alone. Their ids sort first.
void Keeper::on_server_lost() {
  welcomed_ = false;
  while (!processes_.empty() && processes_.begin()->first.is_worker()) {
    release(processes_.begin()->first);
  }
}

void Keeper::on_server_ended(int status) {
  welcomed_ = false;
  while (!processes_.empty()) release(processes_.begin()->first);
  exit_status_ = status;
}

}  // namespace poold::keeper
