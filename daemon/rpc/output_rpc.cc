// ReadOutput. It reads the files that the keeper writes, so a slow reader holds up nobody.

#include "output/reader.h"
#include "poold/v1/task_service.pb.h"
#include "rpc/routes.h"
#include "task/history.h"
#include "task/lifecycle.h"
#include "task/listing.h"
#include "task/views.h"

namespace poold::rpc {
namespace {

class OutputReading {
 public:
  OutputReading(Call& call, const v1::ReadOutputRequest& request, task::TaskPtr task)
      : call_(call), request_(request), task_(std::move(task)), offset_(request.offset()) {
    task::watch(*call.engine.lock(), task_, call.inbox(task::Inbox::Interest::kAttempts));
    look();
    attempt_ = request.attempt() > 0 ? request.attempt() : std::max(attempts(), 1U);
    wants_tail_ = request.has_tail_lines() && attempt_ <= attempts();
    if (attempt_ > std::max(attempts(), 1U) && !request.follow()) {
      task::refuse(v1::ERROR_REASON_NOT_FOUND, "task {} has no attempt {}", task_->id, attempt_);
    }
  }

  Co<> serve() {
    for (;; look()) {
      if (attempt_ <= attempts() && !is_sent_whole_) {
        co_await send_attempt();
        if (!request_.follow()) break;
      } else if (attempt_ < attempts()) {
        ++attempt_;
        offset_ = 0;
        is_sent_whole_ = false;
      } else if (!request_.follow() || is_final(now_.state())) {
        break;
      } else {
        co_await call_.next_event();
      }
    }
    if (!is_final(now_.state())) co_return;
    co_await call_.synced();
    v1::ReadOutputResponse last = position();
    task::describe(now_, /*with_small_output=*/false, *last.mutable_result());
    call_.respond(last);
  }

 private:
  void look() { now_ = call_.engine.snapshot(task_); }
  std::uint32_t attempts() const { return now_.progress().attempts_size(); }
  const stored::Attempt& record() const {
    return now_.progress().attempts(static_cast<int>(attempt_) - 1);
  }
  bool is_running(std::uint32_t attempt) const {
    return attempt == attempts() && now_.state() == v1::TASK_STATE_RUNNING;
  }

  v1::ReadOutputResponse position() const {
    v1::ReadOutputResponse response;
    response.set_attempt(attempt_);
    response.set_next_offset(offset_);
    return response;
  }

  // When following, returns only once the attempt has ended.
  Co<> send_attempt() {
    do {
      output::Log log{output::folder_of(call_.engine.state_dir, task_->id, attempt_)};
      if (is_running(attempt_)) co_await ask_keeper(log);
      is_sent_whole_ = !is_running(attempt_);
      if (is_sent_whole_) {
        log.size = record().output_size();
        log.small_log = record().small_log();
      }
      co_await send(log);
    } while (request_.follow() && !is_sent_whole_);
  }

  // Waits for the keeper's answer, or for the attempt to end. It has no answer for a call, whose
  // output is known only then.
  Co<> ask_keeper(output::Log& log) {
    const auto answer = std::make_shared<std::optional<keeper::Output>>();
    const bool waits_for_more = request_.follow() && !wants_tail_;
    const Cleanup question = call_.engine.keeper.peek(
        {task_->id, attempt_}, waits_for_more ? std::optional(offset_) : std::nullopt,
        [&loop = call_.services.loop, answer, wake = call_.waker()](const keeper::Output& output) {
          loop.post([answer, output] { *answer = output; });
          wake();
        });
    for (look(); is_running(attempt_) && !answer->has_value(); look()) co_await call_.next_event();
    if (!answer->has_value()) co_return;
    log.size = (*answer)->size();
    log.small_log = (*answer)->small_log();
  }

  Co<> send(const output::Log& log) {
    if (std::exchange(wants_tail_, false)) {
      offset_ = co_await call_.blocking(
          [&] { return output::offset_of_tail(log, request_.tail_lines()); });
      // So that a client who reconnects does not ask for the tail of a longer log.
      const v1::ReadOutputResponse start = position();
      co_await call_.write(start);
    }
    while (offset_ < log.size) {
      output::Excerpt excerpt = co_await call_.blocking([&] { return output::read(log, offset_); });
      offset_ = excerpt.next_offset;
      v1::ReadOutputResponse response = position();
      response.set_missing_bytes(excerpt.missing);
      for (output::Chunk& chunk : excerpt.chunks) {
        v1::OutputChunk& view = *response.add_chunks();
        view.set_stream(static_cast<v1::OutputStream>(chunk.stream));
        view.set_data(std::move(chunk.data));
      }
      co_await call_.write(response);
    }
  }

  Call& call_;
  const v1::ReadOutputRequest& request_;
  const task::TaskPtr task_;
  task::Snapshot now_;
  std::uint32_t attempt_ = 0;
  std::uint64_t offset_;
  bool wants_tail_ = false;
  bool is_sent_whole_ = false;
};

Co<> read_output(Call& call, v1::ReadOutputRequest& request) {
  const Cleanup pins = task::hold_pins(call.engine, {request.id()});
  task::TaskPtr task = co_await call.blocking(
      [&] { return task::require_own_task(call.engine, *call.caller, request.id()); });
  OutputReading reading(call, request, std::move(task));
  co_await reading.serve();
}

}  // namespace

void add_output_route(Routes& routes) {
  routes["/poold.v1.TaskService/ReadOutput"] = {v1::ROLE_SUBMITTER, Span::kOpenEnded,
                                                with_request(&read_output)};
}

}  // namespace poold::rpc
