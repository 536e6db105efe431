#include "node/described_groups.h"

#include <google/protobuf/util/message_differencer.h>

#include "api/values.h"

namespace poold::node {
namespace {

// With a keep-alive of zero, a worker would exit between any two calls.
constexpr Duration kShortestKeepAlive = std::chrono::seconds(1);

bool starts_workers_alike(const model::PoolProfile& a, const model::PoolProfile& b) {
  return &a == &b ||
         (a.settings == b.settings && a.user == b.user && a.config.cwd() == b.config.cwd() &&
          google::protobuf::util::MessageDifferencer::Equals(a.config.env(), b.config.env()));
}

// The pool as the call's group is to see it: with the worker as its only handler, and with the user
// and the directory that a command would have.
model::ProfilePtr profile_with_worker(const model::Assignment& assignment,
                                      const std::string& home) {
  const model::Spec& spec = *assignment.spec;
  v1::Worker worker;
  worker.ParseFromString(spec.shared()->worker);
  auto pool = std::make_shared<model::PoolProfile>(*assignment.pool);
  if (spec.owner().uid) pool->user = spec.owner().name;

  config::HandlerSettings handler;
  handler.worker.assign(worker.argv().begin(), worker.argv().end());
  handler.env.insert(worker.env().begin(), worker.env().end());
  handler.cwd = worker.cwd().empty() ? pool->config.cwd() : worker.cwd();
  if (handler.cwd.empty()) handler.cwd = home;
  const auto settings = std::make_shared<config::Settings>(*pool->settings);
  settings->handlers = {{spec.handler(), std::move(handler)}};
  pool->settings = settings;
  return pool;
}

}  // namespace

DescribedGroups::Entry::Entry(WorkerGroup::Context shared, model::ProfilePtr profile)
    : context(std::move(shared)),
      group(context, std::string(model::kDescribedWorker), std::move(profile)),
      timer(context.io) {
  context.on_start_decided = [] {};
  context.on_end = [this, on_end = context.on_end](const model::Assignment& assignment,
                                                   model::report::Ended ended) {
    on_call_ended();
    on_end(assignment, std::move(ended));
  };
}

bool DescribedGroups::Entry::serves(const model::Assignment& assignment) const {
  const model::Spec::Shared& wanted = *assignment.spec->shared();
  return !is_outdated && spec->owner == wanted.owner && spec->worker == wanted.worker &&
         std::ranges::is_permutation(group.grants(), assignment.grants) &&
         starts_workers_alike(*pool, *assignment.pool);
}

// The group calls this while it is changing its own lists, so expire() is left to the timer.
void DescribedGroups::Entry::on_call_ended() {
  --calls;
  idle_since.push_back(model::Clock::now());
  if (!std::exchange(is_timer_set, true)) expire_after(kShortestKeepAlive);
}

void DescribedGroups::Entry::expire_after(Duration delay) {
  timer.expires_after(delay);
  timer.async_wait([this](const asio::error_code& cancelled) {
    if (!cancelled) expire();
  });
}

void DescribedGroups::Entry::expire() {
  const model::Time now = model::Clock::now();
  const Duration keep_alive = std::max(to_duration(pool->config.keep_alive()), kShortestKeepAlive);
  while (!idle_since.empty() && (is_outdated || now - idle_since.front() >= keep_alive)) {
    idle_since.pop_front();
  }
  group.shrink(calls + idle_since.size());
  is_timer_set = group.size() > calls;
  if (!is_timer_set) return idle_since.clear();
  // A worker whose start has only been asked for cannot be dismissed yet.
  const bool must_look_again = group.size() > calls + idle_since.size();
  expire_after(must_look_again || is_outdated ? kShortestKeepAlive
                                              : keep_alive - (now - idle_since.front()));
}

DescribedGroups::DescribedGroups(const WorkerGroup::Context& context)
    : context_(context), absent_users_(context.io, context.report) {}

void DescribedGroups::configure(const model::ProfilePtr& pool) {
  for (Entry& entry : pools_[pool->name]) {
    entry.is_outdated |= !starts_workers_alike(*entry.pool, *pool);
    entry.pool = pool;
    entry.expire();
  }
}

std::size_t DescribedGroups::worker_count(const Entries& entries) {
  std::size_t count = 0;
  for (const Entry& entry : entries) count += entry.group.size();
  return count;
}

void DescribedGroups::shrink(const std::string& pool, std::size_t count) {
  Entries& entries = pools_[pool];
  std::size_t total = worker_count(entries);
  for (auto entry = entries.rbegin(); entry != entries.rend() && total > count; ++entry) {
    const std::size_t others = total - entry->group.size();
    entry->group.shrink(count - std::min(count, others));
    total = others + entry->group.size();
  }
}

void DescribedGroups::start(const model::Assignment& assignment) {
  const model::Owner& owner = assignment.spec->owner();
  if (!owner.uid) return dispatch(assignment, {});
  if (const std::string why = why_no_local_users(context_.keeper.welcome()); !why.empty()) {
    return decline_or_fail(assignment, why);
  }
  awaiting_account_.insert_or_assign(assignment.id, assignment);
  context_.accounts.find(
      owner.name, [this, id = assignment.id](const Account& account) { check_user(id, account); });
}

void DescribedGroups::check_user(model::AttemptId id, const Account& account) {
  const auto waiting = awaiting_account_.extract(id);
  if (waiting.empty()) return;
  const model::Assignment& assignment = waiting.mapped();
  const std::string why = why_not_account_of(assignment.spec->owner(), account);
  why.empty() ? dispatch(assignment, account.home) : decline_or_fail(assignment, why);
}

void DescribedGroups::decline_or_fail(const model::Assignment& assignment, const std::string& why) {
  AbsentUsers::can_decline(assignment) ? absent_users_.decline(assignment, why)
                                       : end_unstarted(assignment, why, model::StopCause::kNone);
}

void DescribedGroups::end_unstarted(const model::Assignment& assignment, std::string_view why,
                                    model::StopCause cause) {
  context_.on_end(assignment, {.task = assignment.id.task,
                               .time = model::Clock::now(),
                               .outcome = model::Outcome::failure(why),
                               .stopped_by = cause});
}

void DescribedGroups::dispatch(const model::Assignment& assignment, const std::string& home) {
  const model::ProfilePtr pool = assignment.pool;
  Entries& entries = pools_[pool->name];
  auto entry =
      std::ranges::find_if(entries, [&](const Entry& known) { return known.serves(assignment); });
  if (entry == entries.end()) entry = set_up(entries, assignment, home);
  entries.splice(entries.begin(), entries, entry);
  ++entry->calls;
  if (!entry->idle_since.empty()) entry->idle_since.pop_back();

  WorkerGroup& group = entry->group;
  // Shortens its back-off, or the calls of a worker that cannot start would hold slots for hours.
  if (!group.trouble().empty()) group.prestart(0);
  const std::size_t size_before = group.size();
  group.start(assignment);
  if (group.size() <= size_before) return;
  // A new worker takes the place of an idle one, unless the pool's core has room for both.
  std::size_t room = pool->config.core();
  if (const std::size_t slots = pool->settings->node.slots; slots > 0) room = std::min(room, slots);
  shrink(pool->name, std::max(room, worker_count(entries) - 1));
}

DescribedGroups::Entries::iterator DescribedGroups::set_up(Entries& entries,
                                                           const model::Assignment& assignment,
                                                           const std::string& home) {
  model::ProfilePtr profile = profile_with_worker(assignment, home);
  auto entry =
      std::ranges::find_if(entries, [](const Entry& known) { return known.group.is_vacant(); });
  if (entry == entries.end()) {
    entry = entries.emplace(entries.end(), context_, std::move(profile));
  } else {
    entry->group.shrink(0);  // Forgets its trouble, which would make it try a worker at once.
    entry->group.configure(std::move(profile));
  }
  entry->group.set_grants(assignment.grants);
  entry->pool = assignment.pool;
  entry->spec = assignment.spec->shared();
  entry->is_outdated = false;
  entry->idle_since.clear();
  return entry;
}

void DescribedGroups::stop(model::AttemptId id, model::StopCause cause) {
  if (const auto waiting = awaiting_account_.extract(id)) {
    return end_unstarted(waiting.mapped(), "the worker was not ready yet", cause);
  }
  for (auto& [name, entries] : pools_) {
    for (Entry& entry : entries) entry.group.stop(id, cause);
  }
}

bool DescribedGroups::peek(model::AttemptId id, std::optional<std::uint64_t> larger_than) {
  for (auto& [name, entries] : pools_) {
    for (Entry& entry : entries) {
      if (entry.group.peek(id, larger_than)) return true;
    }
  }
  return false;
}

}  // namespace poold::node
