#include "launcher/launcher.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include <array>
#include <future>
#include <random>

#include "api/values.h"
#include "common/locations.h"
#include "common/posix.h"
#include "config/address.h"
#include "launcher/job_script.h"
#include "launcher/program.h"
#include "model/refusal.h"

namespace poold::launcher {
namespace {

using namespace std::chrono_literals;
using JobStage = slurm::Job::Stage;
using model::Clock;

// So that a large launch does not keep the first of its nodes waiting.
constexpr std::size_t kMostLaunchesPerRound = 10;
constexpr Duration kPatienceWithStore = 30s;
constexpr Duration kTimeBetweenCancels = 10s;
// Slurm counts in seconds, so each listing gives a slightly different end.
constexpr Duration kEndTimeTolerance = 3s;
constexpr Duration kPendingWorthAWarning = 1min;
constexpr off_t kTailOfLog = 4096;

std::string new_allocation_name(const std::string& launcher) {
  return fmt::format("{}-{:08x}", launcher, std::random_device()());
}

// The first of the server's TCP addresses, as another machine would write it.
std::string own_address(const std::vector<std::string>& listen) {
  for (const std::string& address : listen) {
    if (socket_path_of(address)) continue;
    const config::TcpAddress bound = config::parse_tcp_address(address);
    if (!config::is_wildcard(bound.host)) return address;
    std::array<char, HOST_NAME_MAX + 1> host{};
    check(gethostname(host.data(), host.size()), "cannot get the host's name");
    return fmt::format("{}:{}", host.data(), bound.port);
  }
  throw std::runtime_error("the server does not listen on TCP yet; restart it");
}

// A file may hold the server's key too, which must not reach a node.
std::string certificates_in(const std::filesystem::path& file) {
  constexpr std::string_view kBegin = "-----BEGIN CERTIFICATE-----";
  constexpr std::string_view kEnd = "-----END CERTIFICATE-----";
  const std::string text = read_file(file);
  std::string certificates;
  for (std::size_t begin = text.find(kBegin), end = 0;
       (end = text.find(kEnd, begin)) != std::string::npos; begin = text.find(kBegin, end)) {
    certificates += text.substr(begin, end + kEnd.size() - begin) + "\n";
  }
  if (certificates.empty()) throw std::runtime_error(file.string() + " holds no certificate");
  return certificates;
}

config::LauncherSettings completed(config::LauncherSettings settings, const Host& host) {
  const auto server = host.service.settings();
  if (settings.command.empty()) settings.command = {host.program};
  if (const std::string& advertised = server->store.advertise; settings.join.empty()) {
    settings.join = {advertised.empty() ? own_address(host.listen) : advertised};
  }
  if (settings.ca_cert.empty()) settings.ca_cert = server->tls.cert;
  if (settings.ca_cert.empty()) settings.ca_cert = host.certificate;
  return settings;
}

std::string last_line_of(const std::filesystem::path& log) try {
  const Fd file = open_file(log, O_RDONLY);
  lseek(file.get(), std::max<off_t>(lseek(file.get(), 0, SEEK_END) - kTailOfLog, 0), SEEK_SET);
  return last_words(read_all(file.get(), log.string(), kTailOfLog), 1);
} catch (const std::system_error&) {
  return {};
}

// A node takes nothing once it is released, or while it is not known when its job will end.
std::optional<model::WallTime> end_time_of(const stored::Allocation& record) {
  if (record.is_released() || !record.has_started()) return 0;
  return record.end_time() != 0 ? std::optional(record.end_time()) : std::nullopt;
}

// For a change that an admin may have made first.
void unless_refused(const std::function<void()>& change) try {
  change();
} catch (const model::Refusal&) {
}

}  // namespace

void Launcher::configure(config::LauncherSettings settings) {
  settings_ = std::move(settings);
  sample_.reset();
  for (Allocation& allocation : allocations_) allocation.may_be_sample = false;
  backoff_ = {};
  failure_.clear();
}

void Launcher::restore(const std::string& name, const stored::Allocation& record, Time now) {
  allocations_.push_back({.name = name, .record = record, .launched_at = now, .needed_at = now});
  std::ranges::stable_sort(allocations_, {},
                           [](const Allocation& one) { return one.record.launch_time(); });
  host_.service.capacity().set_end_time(name, end_time_of(record));
  changed_at_ = now;
}

bool Launcher::awaits_listing() const {
  return std::ranges::any_of(allocations_, [](const Allocation& allocation) {
    return allocation.node && !allocation.record.has_started() && !allocation.record.is_released();
  });
}

void Launcher::take_listing(const std::vector<slurm::Job>& jobs, model::WallTime asked_at,
                            Time now) {
  // Not by id: sbatch's answer may have been lost, and Slurm may give an id to another job.
  std::map<std::string_view, const slurm::Job*> by_name;
  for (const slurm::Job& job : jobs) by_name[job.name] = &job;
  for (Allocation& allocation : allocations_) {
    if (allocation.stage == JobStage::kEnded) continue;
    const slurm::Job* job = by_name[allocation.name];
    if (job != nullptr && job->stage != JobStage::kEnded) {
      follow_job(allocation, *job, asked_at, now);
    } else {
      note_end_of_job(allocation, job, now);
    }
  }
}

void Launcher::follow_job(Allocation& allocation, const slurm::Job& job, model::WallTime asked_at,
                          Time now) {
  allocation.is_listed = true;
  allocation.stage = job.stage;
  if (job.stage == JobStage::kEnding) changed_at_ = now;
  if (std::exchange(allocation.reason, job.reason) != job.reason && !job.reason.empty() &&
      job.stage == JobStage::kPending) {
    spdlog::info("launcher {}: job {} is {}: {}", name_, job.id, job.state, job.reason);
  }
  stored::Allocation& record = allocation.record;
  bool has_news = record.job_id() != job.id;
  record.set_job_id(job.id);
  if (job.stage == JobStage::kRunning) {
    if (!allocation.running_since) allocation.running_since = now;
    // Slurm counts whole seconds, so up to one more may have been used.
    const model::WallTime end = job.time_left ? asked_at + (*job.time_left - 1s).count() : 0;
    if (!record.has_started() || Duration(std::abs(end - record.end_time())) > kEndTimeTolerance) {
      record.set_has_started(true);
      record.set_end_time(end);
      has_news = true;
    }
  }
  if (has_news) publish(allocation);
}

void Launcher::note_end_of_job(Allocation& allocation, const slurm::Job* job, Time now) {
  allocation.stage = JobStage::kEnded;
  unless_refused([&] { host_.revoke_token(allocation.name); });
  stored::Allocation& record = allocation.record;
  if (job == nullptr && record.job_id().empty()) return;
  const std::string news = job == nullptr
                               ? fmt::format("job {} is gone", record.job_id())
                               : fmt::format("job {} ended as {}{}", job->id, job->state,
                                             job->reason.empty() ? "" : " (" + job->reason + ")");
  const bool has_joined = host_.service.capacity().activity_of(allocation.name).has_value();
  if (record.is_released() || (has_joined && (job == nullptr || job->state != "FAILED"))) {
    spdlog::info("launcher {}: {}", name_, news);
  } else {
    fail_with_log(allocation, news + (has_joined ? "" : " before its node joined"), now);
  }
  record.set_is_released(true);
  publish(allocation);
}

void Launcher::watch_nodes(Time now) {
  for (Allocation& allocation : allocations_) watch_node(allocation, now);
  std::erase_if(allocations_, [this](const Allocation& allocation) {
    return allocation.stage == JobStage::kEnded && forget(allocation);
  });
}

void Launcher::watch_node(Allocation& allocation, Time now) {
  service::Capacity capacity = host_.service.capacity();
  const auto before = std::exchange(allocation.node, capacity.activity_of(allocation.name));
  if (!allocation.node) {
    if (before) return release(allocation, "its node was removed");
    if (allocation.record.is_released() || allocation.stage != JobStage::kRunning ||
        now - allocation.running_since.value_or(now) < settings_.start_timeout) {
      return;
    }
    fail_with_log(allocation,
                  fmt::format("the node of job {} did not join within {}",
                              allocation.record.job_id(), format_duration(settings_.start_timeout)),
                  now);
    return release(allocation, "its node did not join");
  }
  const service::NodeActivity& node = *allocation.node;
  if (!before || before->state != node.state) changed_at_ = now;
  if (!before || before->turnover != node.turnover) allocation.needed_at = now;
  if (node.state == v1::NODE_STATE_UNREACHABLE) return;
  if (node.state != v1::NODE_STATE_READY) {
    return release(allocation, fmt::format("its node is {}", word_for(node.state)));
  }
  if (allocation.record.has_started() && !allocation.record.is_released() &&
      std::exchange(allocation.may_be_sample, false)) {
    sample_ = capacity.sample_of(allocation.name);
    backoff_ = {};
    failure_.clear();
  }
}

std::vector<Machine> Launcher::machines() const {
  std::vector<Machine> machines;
  const model::WallTime wall_now = wall_clock_now();
  for (const Allocation& allocation : allocations_) {
    const stored::Allocation& record = allocation.record;
    const auto& node = allocation.node;
    Machine& machine = machines.emplace_back();
    machine.is_busy = node && node->is_busy;
    machine.needed_at = allocation.needed_at;
    if (record.end_time() != 0) machine.time_left = Duration(record.end_time() - wall_now);
    if (record.is_released() || allocation.stage >= JobStage::kEnding) {
      machine.stage = Machine::Stage::kLeaving;
    } else if (record.has_started() && node && node->state == v1::NODE_STATE_READY) {
      machine.stage = Machine::Stage::kServing;
    }
  }
  return machines;
}

service::Prospect Launcher::prospect(Time now) const {
  service::Prospect prospect{.pools = settings_.pools,
                             .most = most_coming(bounds(), machines(), backoff_, now),
                             .sample = sample_,
                             .labels = settings_.labels,
                             .slots = settings_.slots};
  prospect.labels[config::kLauncherLabel] = name_;
  return prospect;
}

void Launcher::act(const service::Demand& demand, Time now) {
  std::vector<Machine> all = machines();
  const Decision decision = decide(bounds(), all, {demand.nodes, demand.longest}, backoff_, now);
  for (std::size_t place = 0; place < all.size(); ++place) {
    allocations_[place].needed_at = all[place].needed_at;
  }
  for (const std::size_t place : decision.to_release) {
    release(allocations_[place], "it is not needed");
  }
  cancel_released(now);
  std::size_t left = std::min(decision.launches, kMostLaunchesPerRound);
  while (left > 0 && launch()) --left;
}

bool Launcher::launch() {
  const std::size_t count = allocations_.size();
  try {
    const config::LauncherSettings settings = completed(settings_, host_);
    NodeSetup setup{.launcher = name_,
                    .node = new_allocation_name(name_),
                    .certificate = certificates_in(settings.ca_cert)};
    Allocation& allocation = allocations_.emplace_back();
    allocation.name = setup.node;
    allocation.launched_at = allocation.needed_at = Clock::now();
    allocation.may_be_sample = true;
    allocation.record.set_launcher(name_);
    allocation.record.set_launch_time(wall_clock_now());
    publish(allocation);

    v1::Token token;
    token.set_name(allocation.name);
    token.set_role(v1::ROLE_NODE);
    token.mutable_pools()->Assign(settings.pools.begin(), settings.pools.end());
    setup.token = host_.create_token(token);
    setup.log = log_of(allocation);
    make_private_folders(setup.log.parent_path());
    await_store();

    allocation.record.set_job_id(
        slurm::submit(allocation.name, settings.args, job_script(settings, setup)));
    publish(allocation);
    changed_at_ = Clock::now();
    spdlog::info("launcher {}: submitted job {} for the node {}", name_, allocation.record.job_id(),
                 allocation.name);
    return true;
  } catch (const std::runtime_error& error) {
    fail(error.what(), changed_at_ = Clock::now());
  }
  if (allocations_.size() == count) return false;
  // Slurm may have taken the job all the same. The next listing will show.
  Allocation& allocation = allocations_.back();
  allocation.record.set_is_released(true);
  publish(allocation);
  unless_refused([&] { host_.revoke_token(allocation.name); });
  return false;
}

void Launcher::release(Allocation& allocation, std::string_view why) {
  if (allocation.record.is_released()) return;
  spdlog::info("launcher {}: letting {} go, as {}", name_, allocation.name, why);
  allocation.record.set_is_released(true);
  publish(allocation);
  unless_refused([&] { host_.service.nodes().set_drained(allocation.name, true); });
  // It may have been given a task since it was last looked at.
  allocation.node = host_.service.capacity().activity_of(allocation.name);
}

void Launcher::cancel_released(Time now) {
  std::vector<std::string> ids;
  for (Allocation& allocation : allocations_) {
    const bool is_due = allocation.record.is_released() && allocation.stage < JobStage::kEnding &&
                        allocation.is_listed && !(allocation.node && allocation.node->is_busy);
    const auto& tried_at = allocation.cancelled_at;
    if (!is_due || (tried_at && now - *tried_at < kTimeBetweenCancels)) continue;
    allocation.cancelled_at = now;
    publish(allocation);
    ids.push_back(allocation.record.job_id());
  }
  if (allocations_.empty()) cancel_failure_.clear();
  if (ids.empty()) return;
  try {
    // The ends of the nodes' last attempts are then stored too.
    await_store();
    slurm::cancel(ids);
    cancel_failure_.clear();
    changed_at_ = Clock::now();
  } catch (const std::runtime_error& error) {
    if (std::exchange(cancel_failure_, error.what()) == error.what()) return;
    spdlog::warn("launcher {} cannot cancel its jobs: {}", name_, cancel_failure_);
  }
}

bool Launcher::forget(const Allocation& allocation) {
  try {
    if (allocation.node) host_.service.nodes().remove(allocation.name);
  } catch (const model::Refusal&) {
    return false;
  }
  host_.service.capacity().set_end_time(allocation.name, std::nullopt);
  host_.service.capacity().store_allocation(allocation.name, std::nullopt);
  std::error_code absent;
  std::filesystem::remove(log_of(allocation), absent);
  return true;
}

void Launcher::fail(const std::string& why, Time now) {
  backoff_.fail(now);
  failure_ = why;
  spdlog::warn("launcher {}: {}; the next launch waits for {}", name_, why,
               format_duration(backoff_.pause()));
}

void Launcher::fail_with_log(const Allocation& allocation, std::string why, Time now) {
  const std::filesystem::path log = log_of(allocation);
  if (const std::string line = last_line_of(log); !line.empty()) why += ": " + line;
  std::error_code absent;
  std::filesystem::rename(log, log.parent_path() / (name_ + ".failed"), absent);
  fail(why, now);
}

std::filesystem::path Launcher::log_of(const Allocation& allocation) const {
  return host_.service.settings()->state_dir / "launchers" / (allocation.name + ".log");
}

void Launcher::publish(const Allocation& allocation) {
  service::Capacity capacity = host_.service.capacity();
  capacity.store_allocation(allocation.name, allocation.record.SerializeAsString());
  capacity.set_end_time(allocation.name, end_time_of(allocation.record));
}

void Launcher::await_store() const {
  const auto tried = std::make_shared<std::promise<void>>();
  const std::future<void> has_tried = tried->get_future();
  const auto commit = host_.service.await_commit([tried] { tried->set_value(); });
  if (!commit) return;
  has_tried.wait_for(kPatienceWithStore);
  if (!commit->is_done) throw std::runtime_error("the store does not answer");
  if (!commit->failure.empty()) throw std::runtime_error("the store failed: " + commit->failure);
}

std::vector<std::string> Launcher::warnings(Time now) const {
  std::vector<std::string> warnings;
  const auto warn = [&](const std::string& text) {
    warnings.push_back(fmt::format("launcher {} {}", name_, text));
  };
  if (!failure_.empty()) warn("is backing off: " + failure_);
  if (!cancel_failure_.empty()) warn("cannot cancel its jobs: " + cancel_failure_);
  for (const std::string& pool : settings_.pools) {
    if (!host_.service.capacity().has_pool(pool)) warn("serves " + pool + ", which is no pool");
  }
  for (const Allocation& allocation : allocations_) {
    if (allocation.stage != JobStage::kPending || allocation.reason.empty() ||
        now - allocation.launched_at < kPendingWorthAWarning) {
      continue;
    }
    warn(fmt::format("waits for job {}, which Slurm holds back: {}", allocation.record.job_id(),
                     allocation.reason));
    break;
  }
  return warnings;
}

}  // namespace poold::launcher
