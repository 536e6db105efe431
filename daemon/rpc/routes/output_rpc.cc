// ReadOutput. It reads the files that the keeper writes, or has the attempt's node read them, so a
// slow reader holds up nobody.

#include "output/reader.h"
#include "poold/v1/task_service.pb.h"
#include "rpc/routes.h"

namespace poold::rpc {
namespace {

// A reader who does not follow waits this long for a node, which may only be joining again.
constexpr Duration kPatienceWithNode = std::chrono::seconds(3);
constexpr Duration kLookForNodeInterval = std::chrono::milliseconds(100);

class OutputReading {
 public:
  OutputReading(Call& call, const v1::ReadOutputRequest& request, service::Snapshot task)
      : call_(call), request_(request), now_(std::move(task)), offset_(request.offset()) {
    call.service.tasks().watch(now_, call.mailbox(service::Mailbox::Interest::kAttempts));
    look();
    attempt_ = request.attempt() > 0 ? request.attempt() : std::max(attempts(), 1U);
    wants_tail_ = request.has_tail_lines() && attempt_ <= attempts();
    if (attempt_ > std::max(attempts(), 1U) && !request.follow()) {
      model::refuse(v1::ERROR_REASON_NOT_FOUND, "task {} has no attempt {}", now_.id(), attempt_);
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
    service::describe(now_, /*with_small_output=*/false, *last.mutable_result());
    call_.respond(last);
  }

 private:
  void look() { now_ = call_.service.tasks().refresh(now_); }
  std::uint32_t attempts() const { return now_.progress().attempts.size(); }
  bool is_running(std::uint32_t attempt) const {
    return attempt == attempts() && now_.state() == v1::TASK_STATE_RUNNING;
  }
  bool is_running_remotely() const {
    return is_running(attempt_) && now_.progress().attempts.back().is_remote;
  }
  bool is_running_on(const std::string& node) const {
    return is_running_remotely() && now_.progress().attempts.back().node == node;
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
      output::Log log{output::folder_of(call_.service.settings()->state_dir, now_.id(), attempt_)};
      if (is_running_remotely()) {
        const bool is_caught_up = co_await relay();
        if (is_caught_up) co_return;
      }
      if (is_running(attempt_)) co_await ask_node(log);
      if (attempt_ > attempts()) co_return;  // It never began, and the task is queued again.
      is_sent_whole_ = !is_running(attempt_);
      if (is_sent_whole_) {
        const model::Outcome& outcome = now_.progress().attempts[attempt_ - 1].outcome;
        log.size = outcome.output_size;
        log.small_log = outcome.small_log;
        if (output::Archive* archive = call_.service.archive();
            archive != nullptr && now_.live()->durable) {
          log.archived = archive->segments_of(now_.id(), attempt_);
        }
      }
      co_await send(log);
    } while (request_.follow() && !is_sent_whole_);
  }

  // Waits for the node's answer, or for the attempt to end.
  Co<> ask_node(output::Log& log) {
    const auto answer = std::make_shared<std::optional<node::OutputSoFar>>();
    const bool waits_for_more = request_.follow() && !wants_tail_;
    const Cleanup question = call_.service.tasks().peek(
        {now_.id(), attempt_}, waits_for_more ? std::optional(offset_) : std::nullopt,
        [&loop = call_.services.loop, answer, wake = call_.waker()](node::OutputSoFar output) {
          loop.post([answer, output = std::move(output)] { *answer = output; });
          wake();
        });
    for (look(); is_running(attempt_) && !is_running_remotely() && !answer->has_value(); look()) {
      co_await call_.next_event();
    }
    if (!answer->has_value()) co_return;
    log.size = (*answer)->size;
    log.small_log = (*answer)->small_log;
  }

  // Passes on a remote node's live output. True once a reader who does not follow has had all that
  // there was. False when the attempt has ended, and its output is here.
  Co<bool> relay() {
    std::optional<std::uint64_t> size_when_asked;
    for (; is_running_remotely(); look()) {
      std::optional<fleet::Excerpt> excerpt = co_await ask_remote_node();
      if (!excerpt) continue;
      if (!size_when_asked) size_when_asked = excerpt->size;
      if (std::exchange(wants_tail_, false)) {
        co_await start_at(excerpt->start);
      } else if (excerpt->end > offset_) {
        v1::ReadOutputResponse response = message_from(excerpt->as_read_from(offset_));
        excerpt.reset();  // The client may stall.
        co_await call_.write(response);
      }
      if (!request_.follow() && offset_ >= *size_when_asked) co_return true;
    }
    co_return false;
  }

  // Nothing if the attempt or the node's stream ends first.
  Co<std::optional<fleet::Excerpt>> ask_remote_node() {
    const std::string node = now_.progress().attempts.back().node;
    const std::shared_ptr<fleet::RemoteReads> reads = co_await await_stream_of(node);
    if (!reads) co_return std::nullopt;
    wire::Read read;
    fleet::set_id(read.mutable_attempt(), {now_.id(), attempt_});
    read.set_offset(offset_);
    read.set_waits(request_.follow() && !wants_tail_);
    if (wants_tail_) read.set_tail_lines(request_.tail_lines());

    bool is_answered = false;
    std::optional<fleet::Excerpt> answer;
    const Cleanup question = reads->ask(std::move(read), [&](std::optional<fleet::Excerpt> given) {
      is_answered = true;
      answer = std::move(given);
      call_.waker()();
    });
    for (; is_running_on(node) && !is_answered; look()) co_await call_.next_event();
    // The node removes its files once the attempt has ended, perhaps while it was reading them.
    if (!is_running_on(node)) co_return std::nullopt;
    if (answer && !answer->failure.empty()) {
      model::refuse(v1::ERROR_REASON_STORAGE, "the node {} cannot give the output: {}", node,
                    answer->failure);
    }
    co_return answer;
  }

  // Null if the attempt ends first.
  Co<std::shared_ptr<fleet::RemoteReads>> await_stream_of(const std::string& node) {
    const fleet::RemoteReadsByNode& connected = call_.services.remote_reads;
    const model::Time give_up = model::Clock::now() + kPatienceWithNode;
    for (; is_running_on(node); look()) {
      if (const auto found = connected.find(node); found != connected.end()) {
        co_return found->second;
      }
      if (!request_.follow() && model::Clock::now() > give_up) {
        model::refuse(v1::ERROR_REASON_WRONG_STATE,
                      "the output of task {} is on the node {}, which is unreachable; follow it "
                      "to wait",
                      now_.id(), node);
      }
      co_await call_.sleep(kLookForNodeInterval);
    }
    co_return nullptr;
  }

  // Says so at once, so that a client who reconnects does not ask for the tail of a longer log.
  Co<> start_at(std::uint64_t offset) {
    offset_ = offset;
    v1::ReadOutputResponse start = position();
    co_await call_.write(start);
  }

  Co<> send(const output::Log& log) {
    if (std::exchange(wants_tail_, false)) {
      const std::uint64_t tail = co_await call_.blocking(
          [&] { return output::offset_of_tail(log, request_.tail_lines()); });
      co_await start_at(tail);
    }
    while (offset_ < log.size) {
      output::Excerpt excerpt = co_await call_.blocking([&] { return output::read(log, offset_); });
      v1::ReadOutputResponse response = message_from(std::exchange(excerpt, {}));
      co_await call_.write(response);
    }
  }

  // Takes as much as fits, and moves the offset past it.
  v1::ReadOutputResponse message_from(const output::Excerpt& excerpt) {
    v1::ReadOutputResponse response = position();
    response.set_missing_bytes(excerpt.missing);
    offset_ = excerpt.next_offset;
    std::size_t room = call_.message_bytes();
    for (const output::Chunk& chunk : excerpt.chunks) {
      const std::size_t taken = std::min(chunk.data.size(), room);
      offset_ -= chunk.data.size() - taken;
      room -= taken;
      if (taken == 0) continue;
      v1::OutputChunk& view = *response.add_chunks();
      view.set_stream(static_cast<v1::OutputStream>(chunk.stream));
      view.set_data(chunk.data.data(), taken);
    }
    response.set_next_offset(offset_);
    return response;
  }

  Call& call_;
  const v1::ReadOutputRequest& request_;
  service::Snapshot now_;
  std::uint32_t attempt_ = 0;
  std::uint64_t offset_;
  bool wants_tail_ = false;
  bool is_sent_whole_ = false;
};

Co<> read_output(Call& call, v1::ReadOutputRequest& request) {
  service::Tasks& tasks = call.service.tasks();
  const Cleanup pins = tasks.pin({request.id()});
  service::Snapshot task =
      co_await call.blocking([&] { return tasks.require_own(*call.caller, request.id()); });
  OutputReading reading(call, request, std::move(task));
  co_await reading.serve();
}

}  // namespace

void add_output_route(Routes& routes) {
  routes["/poold.v1.TaskService/ReadOutput"] = {v1::ROLE_SUBMITTER, Span::kOpenEnded,
                                                with_request(&read_output)};
}

}  // namespace poold::rpc
