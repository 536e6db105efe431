#include "node/worker_group.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <google/protobuf/util/message_differencer.h>
#include <spdlog/spdlog.h>

#include <asio/post.hpp>

#include "common/text.h"

namespace poold::node {
namespace {

using model::Outcome;

constexpr std::size_t kMostPrintedBetweenCalls = 64 << 10;
// After this many new workers have died without reading a call, the call is blamed and fails.
constexpr int kMostWorkersLostByACall = 3;

Duration back_off(int failed_starts) {
  constexpr int kMostDoublings = 6;
  return std::chrono::milliseconds(100) * (1 << std::min(failed_starts - 1, kMostDoublings));
}

std::string last_line(std::string_view text) {
  std::string line(text);
  absl::StripTrailingAsciiWhitespace(&line);
  return printable(as_message(line.substr(line.rfind('\n') + 1)));
}

// Each after a line break. Enough for a traceback, whose last line is not always the telling one.
std::string last_lines(std::string_view text) {
  constexpr std::size_t kMostBytes = 4096;
  const std::string tail(text.substr(text.size() - std::min(text.size(), kMostBytes)));
  std::string lines;
  for (const auto line : absl::StrSplit(tail, '\n', absl::SkipWhitespace())) {
    lines += '\n' + as_message({line.data(), line.size()});
  }
  return lines;
}

}  // namespace

WorkerGroup::WorkerGroup(const Context& context, std::string handler, model::ProfilePtr pool)
    : context_(context),
      handler_(std::move(handler)),
      pool_(std::move(pool)),
      settings_(pool_->settings->handlers.at(handler_)),
      back_off_(context.io),
      grace_(context.io) {}

void WorkerGroup::set_grants(model::Grants grants) {
  grants_ = std::move(grants);
  workers_to_warm_ = 0;
}

void WorkerGroup::configure(model::ProfilePtr pool) {
  const model::ProfilePtr old = std::exchange(pool_, std::move(pool));
  const bool is_gone = !config::has_workers(*pool_->settings, handler_);
  // A worker with another's rights or secrets must not serve on.
  const bool is_unfit =
      is_gone || old->user != pool_->user ||
      !google::protobuf::util::MessageDifferencer::Equals(old->config.env(), pool_->config.env());
  if (!is_unfit && old->settings == pool_->settings) return;
  if (!is_gone) settings_ = pool_->settings->handlers.at(handler_);
  outdate_workers(is_unfit);
  if (is_gone) {
    trouble_.clear();
    workers_to_warm_ = 0;
    end_grace();
  }
  advance();
}

void WorkerGroup::roll(Rolls::Done done) {
  rolls_.push_back(std::move(done));
  outdate_workers(/*is_unfit=*/false);
  advance();
  note_start_decided();
}

void WorkerGroup::outdate_workers(bool is_unfit) {
  for (Worker& worker : workers_) {
    worker.is_outdated = true;
    worker.is_leaving |= is_unfit || !worker.is_ready || has_devices(grants_);
  }
  if (has_devices(grants_)) trouble_.clear();
  workers_to_warm_ = std::max<std::size_t>(!trouble_.empty(), starting());
  failed_starts_ = 0;
  is_backing_off_ = false;
  back_off_.cancel();
}

// If the old workers have left by themselves, a start that is under way still decides the roll.
void WorkerGroup::finish_rolls_if_done() {
  if (rolls_.empty() || std::ranges::any_of(workers_, &Worker::is_outdated)) return;
  const bool is_undecided = std::ranges::none_of(workers_, &Worker::is_ready) &&
                            (is_starting_workers() || workers_missing() > 0);
  if (!is_undecided) finish_rolls({});
}

void WorkerGroup::finish_rolls(const std::string& failure) {
  for (const Rolls::Done& done : std::exchange(rolls_, {})) done(failure);
}

void WorkerGroup::note_start_decided() {
  finish_rolls_if_done();
  context_.on_start_decided();
}

void WorkerGroup::prestart(std::size_t count) {
  workers_to_warm_ = count - std::min(count, workers_.size() + accounts_awaited_);
  failed_starts_ = std::min(failed_starts_, 1);
  advance();
}

void WorkerGroup::shrink(std::size_t count) {
  workers_to_warm_ = std::min(workers_to_warm_, count - std::min(count, workers_.size()));
  const bool is_trying_new_code = std::ranges::any_of(workers_, &Worker::is_outdated);
  if (is_trying_new_code && count > 0 && starting() > 0) ++count;
  for (auto worker = workers_.begin(); worker != workers_.end() && workers_.size() > count;) {
    can_dismiss(*worker) ? remove(worker++) : void(++worker);
  }
  if (count == 0 && !is_in_grace_) trouble_.clear();
  note_start_decided();
}

void WorkerGroup::start(const model::Assignment& assignment) {
  if (is_declining()) return context_.report(model::report::Declined{assignment.id.task});
  waiting_.push_back({assignment, model::Clock::now()});
  advance();
}

// A worker that is still starting is kept, so that a slow start is paid only once.
void WorkerGroup::stop(model::AttemptId id, model::StopCause cause) {
  for (Worker& worker : workers_) {
    if (!worker.call || worker.call->assignment.id != id) continue;
    worker.call->stop_cause = cause;
    return worker.process->terminate();
  }
  const auto is_the_call = [&](const Call& call) { return call.assignment.id == id; };
  const auto found = std::ranges::find_if(waiting_, is_the_call);
  if (found == waiting_.end()) return;
  Call call = std::move(*found);
  waiting_.erase(found);
  call.stop_cause = cause;
  end(std::move(call), Outcome::failure("the worker was not ready yet"));
}

bool WorkerGroup::peek(model::AttemptId id, std::optional<std::uint64_t> larger_than) {
  for (auto worker = workers_.begin(); worker != workers_.end(); ++worker) {
    if (!worker->call || worker->call->assignment.id != id) continue;
    if (!larger_than || worker->call->log.size() > *larger_than) on_printed(worker, {});
    return true;
  }
  return false;
}

void WorkerGroup::advance() {
  for (auto worker = workers_.begin(); worker != workers_.end();) {
    const bool leaves_now = worker->is_leaving && !worker->call;
    if (leaves_now && worker->needs_successor) ++workers_to_warm_;
    leaves_now ? remove(worker++) : void(++worker);
  }
  while (!waiting_.empty()) {
    const auto is_idle = [](const Worker& worker) { return worker.is_ready && !worker.call; };
    const auto last_used = std::find_if(workers_.rbegin(), workers_.rend(), is_idle);
    if (last_used == workers_.rend()) break;
    serve(std::prev(last_used.base()));
  }
  finish_rolls_if_done();
  if (workers_missing() == 0 || is_backing_off_) return;
  if (failed_starts_ == 0) return start_missing_workers();
  is_backing_off_ = true;
  back_off_.expires_after(back_off(failed_starts_));
  back_off_.async_wait([this](const asio::error_code& cancelled) {
    if (!cancelled && std::exchange(is_backing_off_, false)) start_missing_workers();
  });
}

void WorkerGroup::serve(WorkerRef worker) {
  Call next = std::move(waiting_.front());
  waiting_.pop_front();
  if (auto failure = context_.begun_log.add(next.assignment)) return end(std::move(next), *failure);
  workers_.splice(workers_.end(), workers_, worker);
  const Call& call = worker->call.emplace(std::move(next));
  worker->is_leaving = ++worker->calls == settings_.max_tasks;
  worker->process->call(call.assignment.id, call.assignment.spec->data(),
                        pool_->settings->limits.max_payload_bytes);
  if (!worker->printed.empty()) on_printed(worker, std::exchange(worker->printed, {}));
}

std::size_t WorkerGroup::starting() const {
  return std::ranges::count(workers_, false, &Worker::is_ready);
}

std::size_t WorkerGroup::workers_missing() const {
  const auto still_serves = [](const Worker& worker) {
    return worker.is_outdated && !worker.is_leaving;
  };
  // One at a time is enough to find out whether new code starts.
  const bool is_trying = is_in_grace_ || std::ranges::any_of(workers_, still_serves);
  const std::size_t under_way = starting() + accounts_awaited_;
  std::size_t wanted = waiting_.size();
  if (!has_devices(grants_))
    wanted = is_trying ? 1 : std::max(wanted, under_way + workers_to_warm_);
  return wanted - std::min(wanted, under_way);
}

void WorkerGroup::start_missing_workers() {
  const std::size_t count = workers_missing();
  workers_to_warm_ = 0;
  accounts_awaited_ += count;
  for (std::size_t i = 0; i < count; ++i) {
    context_.accounts.find(pool_->user, [this, user = pool_->user](const Account& account) {
      // Posted, since a failure changes the group under whoever asked.
      asio::post(context_.io, [this, user, account] {
        --accounts_awaited_;
        user == pool_->user ? start_worker(account) : advance();
      });
    });
  }
}

void WorkerGroup::start_worker(const Account& account) {
  if (!account.error.empty()) return on_start_failed(account.error, {});
  // The call that it was for has gone, and its devices with it.
  if (has_devices(grants_) && starting() >= waiting_.size()) return note_start_decided();

  const auto worker = workers_.emplace(workers_.begin());
  worker->process = std::make_shared<WarmWorker>(
      context_.io, context_.keeper, context_.devices,
      WarmWorker::Events{
          [this, worker] { on_ready(worker); },
          [this, worker](std::string_view text) { on_printed(worker, text); },
          [this, worker](v1::CallProgress progress) { on_progressed(worker, std::move(progress)); },
          [this, worker](WorkerAnswer answer) { on_answered(worker, std::move(answer)); },
          [this, worker](const std::string& why, bool never_read) {
            on_lost(worker, why, never_read);
          }});
  const auto evict = [this, worker] {
    if (!can_dismiss(*worker)) return;
    remove(worker);
    note_start_decided();
  };
  context_.devices.claim(
      worker->process->id(), grants_, [this, worker, account] { launch(worker, account); }, evict);
}

void WorkerGroup::launch(WorkerRef worker, const Account& account) {
  keeper::Spawn request = spawn_request(*pool_, account, grants_, settings_.env);
  for (const std::string& word : settings_.worker) request.add_argv(word);
  request.set_cwd(settings_.cwd);
  request.set_memory_limit(memory_limit_for(grants_, context_.keeper.welcome()));
  try {
    worker->process->start(std::move(request), settings_.start_timeout);
  } catch (const std::system_error& error) {
    on_lost(worker, error.what(), /*never_read=*/true);
  }
}

bool WorkerGroup::can_dismiss(const Worker& worker) const {
  return !worker.call && (worker.is_ready || starting() > waiting_.size());
}

void WorkerGroup::remove(WorkerRef worker) {
  worker->process->dismiss();
  workers_.erase(worker);
}

void WorkerGroup::on_ready(WorkerRef worker) {
  worker->is_ready = true;
  if (!std::exchange(trouble_, {}).empty()) {
    spdlog::info("workers of handler {} start again in pool {}", handler_, pool_->name);
  }
  failed_starts_ = 0;
  is_grace_used_ = false;
  end_grace();
  bool has_replaced_one = false;
  for (Worker& other : workers_) {
    if (!other.is_outdated || std::exchange(other.is_leaving, true)) continue;
    other.needs_successor = std::exchange(has_replaced_one, true);
  }
  advance();
  note_start_decided();
}

void WorkerGroup::on_printed(WorkerRef worker, std::string_view text) {
  if (!worker->call) {
    std::string& printed = worker->printed += text;
    printed.erase(0, printed.size() - std::min(printed.size(), kMostPrintedBetweenCalls));
    return;
  }
  try {
    Call& call = *worker->call;
    call.log.append(context_.io, call.assignment, text);
    const model::AttemptId id = call.assignment.id;
    if (context_.peeks.is_followed(id)) context_.peeks.answer(id, call.log.show());
  } catch (const std::system_error& error) {
    on_lost(worker, error.what(), /*never_read=*/false);
  }
}

void WorkerGroup::on_progressed(WorkerRef worker, v1::CallProgress progress) {
  context_.report(model::report::Progressed{
      worker->call->assignment.id.task, std::make_shared<v1::CallProgress>(std::move(progress))});
}

void WorkerGroup::on_answered(WorkerRef worker, WorkerAnswer answer) {
  Call call = *std::exchange(worker->call, std::nullopt);
  advance();
  Outcome outcome = answer.has_succeeded ? Outcome::success() : Outcome::failure(answer.reason);
  end(std::move(call), std::move(outcome), std::move(answer));
}

void WorkerGroup::on_lost(WorkerRef worker, const std::string& why, bool never_read) {
  Worker lost = std::move(*worker);
  workers_.erase(worker);
  lost.process->dismiss();
  if (!lost.is_ready) return on_start_failed(why, lost.printed);
  if (lost.call && never_read && lost.call->stop_cause == model::StopCause::kNone &&
      (lost.calls > 1 || ++lost.call->workers_lost < kMostWorkersLostByACall)) {
    waiting_.push_front(std::move(*lost.call));
  } else if (lost.call) {
    end(std::move(*lost.call), Outcome::failure("the worker failed: " + why));
  }
  advance();
}

void WorkerGroup::on_start_failed(const std::string& why, std::string_view printed) {
  ++failed_starts_;
  const std::string line = last_line(printed);
  std::string trouble =
      fmt::format("a worker of handler {} could not start in pool {}: {}{}{}", handler_,
                  pool_->name, printable(why), line.empty() ? "" : ": ", line);
  if (trouble != trouble_) spdlog::warn("{}", trouble_ = std::move(trouble));
  finish_rolls(fmt::format("a new worker could not start in pool {}: {}{}", pool_->name,
                           as_message(why), last_lines(printed)));

  const auto can_serve = [](const Worker& worker) { return worker.is_ready && !worker.is_leaving; };
  if (waiting_.empty() || is_in_grace_ || std::ranges::any_of(workers_, can_serve)) {
    // Nobody waits, or those who do will get a later worker or one of the others.
  } else if (settings_.start_grace > Duration::zero() && !std::exchange(is_grace_used_, true)) {
    begin_grace();
  } else {
    Call call = std::move(waiting_.front());
    waiting_.pop_front();
    try {
      call.log.append(context_.io, call.assignment, printed);
    } catch (const std::system_error&) {  // The reason still says that it failed.
    }
    end(std::move(call), Outcome::failure("the worker could not start: " + why));
  }
  advance();
  note_start_decided();
}

void WorkerGroup::begin_grace() {
  is_in_grace_ = true;
  grace_.expires_after(settings_.start_grace);
  grace_.async_wait([this](const asio::error_code& cancelled) {
    if (!cancelled) end_grace();
  });
  // Each goes back to the front of the queue, so the oldest goes last.
  for (; is_declining() && !waiting_.empty(); waiting_.pop_back()) {
    context_.report(model::report::Declined{waiting_.back().assignment.id.task});
  }
}

void WorkerGroup::end_grace() {
  const bool was_declining = is_declining();
  is_in_grace_ = false;
  grace_.cancel();
  if (was_declining) context_.report(model::report::Ready{pool_->name, handler_});
}

void WorkerGroup::end(Call call, Outcome outcome, WorkerAnswer answer) {
  const model::Time now = model::Clock::now();
  outcome.run_time = now - call.start;
  call.log.finish(call.assignment, outcome);
  context_.on_end(call.assignment, {.task = call.assignment.id.task,
                                    .time = now,
                                    .outcome = std::move(outcome),
                                    .result = std::move(answer.result),
                                    .stopped_by = call.stop_cause,
                                    .is_permanent = answer.is_permanent,
                                    .retry_after = answer.retry_after});
}

}  // namespace poold::node
