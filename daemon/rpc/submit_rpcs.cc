// The calls that make tasks.

#include <deque>

#include "poold/v1/task_service.pb.h"
#include "rpc/routes.h"
#include "rpc/watchlist.h"
#include "task/admission.h"
#include "task/renewal.h"
#include "task/room.h"
#include "task/views.h"

namespace poold::rpc {
namespace {

using task::Inbox;
using task::Submission;
using SubmissionPtr = std::shared_ptr<Submission>;

// A stream is not read while this many of its specs have had no receipt.
constexpr std::uint64_t kMostUnanswered = 20'000;
constexpr std::uint64_t kMostWatched = 1'000'000;

constexpr std::uint64_t kFewestWorthGathering = 256;
constexpr Duration kGatheringPerResult = std::chrono::microseconds(1);
constexpr Duration kLongestGathering = std::chrono::milliseconds(2);

// Until the result ends, the submission may wait for room.
Cleanup hand_in(task::Engine& engine, const SubmissionPtr& submission) {
  task::submit(*engine.lock(), submission);
  if (submission->is_through) return {};
  return Cleanup([&engine, submission] {
    const auto state = engine.lock();
    if (submission->is_through) return;
    submission->inbox->close();
    task::leave_line(*submission);
  });
}

template <class Request>
SubmissionPtr new_submission(Call& call, const Request& request, Inbox::Interest interest) {
  auto submission = std::make_shared<Submission>();
  submission->caller = call.caller;
  submission->inbox = call.inbox(interest);
  submission->wait_for_room = request.wait_for_room();
  submission->wait_for_result = request.wait_for_result();
  return submission;
}

Co<Cleanup> check_and_hand_in(Call& call, const SubmissionPtr& submission) {
  submission->prepare(*call.engine.setup());
  if (submission->refers_to_tasks())
    co_await call.blocking([&] { submission->look_up(call.engine); });
  co_return hand_in(call.engine, submission);
}

Co<v1::SubmitTaskResponse> submit_task(Call& call, v1::SubmitTaskRequest& request) {
  const SubmissionPtr submission = new_submission(call, request, Inbox::Interest::kOutcome);
  submission->specs.Add()->Swap(request.mutable_spec());
  const Cleanup waiting = co_await check_and_hand_in(call, submission);

  const bool may_be_instant = request.wait_for_result() && submission->specs[0].has_call();
  task::Snapshot task;
  for (;;) {
    const Inbox::News news = call.inbox()->take();
    for (const task::Receipt& receipt : news.receipts) {
      if (receipt.error) throw task::Refusal(*receipt.error);
      if (!receipt.result_follows) task = receipt.task;
    }
    if (!news.ended.empty()) task = news.ended.front();
    if (task) break;
    if (may_be_instant) call.services.loop.expect_post();
    co_await call.next_event();
  }
  v1::SubmitTaskResponse response;
  task::describe(task, *call.caller, task::Detail::kWithResult, *response.mutable_task());
  co_return response;
}

class SubmitStream {
 public:
  explicit SubmitStream(Call& call) : call_(call) {}

  Co<> serve() {
    for (;;) {
      // Whatever adds to the backlog waits until the client has taken the last of it.
      const bool is_flushed = !call_.is_writing() && !write_news();
      if (is_flushed && is_ready_for_specs() && !std::exchange(is_reading_, true))
        call_.start_read();
      if (is_flushed && !to_watch_.empty()) {
        co_await watch_some(call_, to_watch_, find_to_watch_);
      } else if (is_flushed && call_.has_message()) {
        co_await take_request();
      } else if (is_flushed && call_.has_read_all() && receipts_ == specs_ && results_owed_ == 0) {
        co_return;
      } else {
        co_await call_.next_event();
      }
    }
  }

 private:
  bool is_ready_for_specs() const {
    return (!latest_ || latest_->is_through) && specs_ - receipts_ < kMostUnanswered;
  }

  Co<> take_request() {
    v1::SubmitTasksRequest request;
    co_await call_.yield();
    call_.take_message(request);
    is_reading_ = false;
    require_few_enough(request.specs_size(), "specs");
    require_few_enough(request.watch_ids_size(), "ids");
    if (!request.watch_ids().empty() && results_owed_ > kMostWatched) {
      task::refuse(v1::ERROR_REASON_TOO_LARGE, "a stream can watch at most {} tasks at a time",
                   kMostWatched);
    }
    to_watch_.assign(request.watch_ids().begin(), request.watch_ids().end());
    results_owed_ += to_watch_.size();

    latest_ = new_submission(call_, request, Inbox::Interest::kEverything);
    latest_->specs.Swap(request.mutable_specs());
    latest_->first_index = std::exchange(specs_, specs_ + latest_->specs.size());
    waiting_ = co_await check_and_hand_in(call_, latest_);
  }

  // False if there is none.
  bool write_news() {
    if (next_receipt_ == news_.receipts.size() && next_result_ == news_.ended.size()) {
      if (task::Clock::now() < gathering_until_ && !call_.is_ending()) return false;
      news_ = call_.inbox()->take();
      next_receipt_ = next_result_ = 0;
    }
    response_.Clear();
    std::size_t bytes = 0;
    for (; next_receipt_ < news_.receipts.size() && bytes < kMessageBytes; ++next_receipt_) {
      bytes += add(news_.receipts[next_receipt_]);
    }
    for (; next_result_ < news_.ended.size() && bytes < kMessageBytes; ++next_result_) {
      v1::TaskResult& result = *response_.add_results();
      task::describe(std::exchange(news_.ended[next_result_], {}), /*with_small_output=*/true,
                     result);
      bytes += result.ByteSizeLong();
    }
    for (const task::TaskId id : std::exchange(unknown_ids_, {}))
      response_.add_results()->set_id(id);
    results_owed_ -= response_.results_size();
    if (response_.receipts().empty() && response_.results().empty()) return false;
    call_.start_write(response_);
    if (bytes >= kMessageBytes) v1::SubmitTasksResponse().Swap(&response_);
    gather_results();
    return true;
  }

  // A message costs more than many small tasks do. So while a client has much in flight, the next
  // one waits for more results, though for less time than even the quickest tasks would need.
  void gather_results() {
    if (results_owed_ < kFewestWorthGathering) return;
    const Duration pause =
        std::min<Duration>(results_owed_ * kGatheringPerResult, kLongestGathering);
    gathering_until_ = task::Clock::now() + pause;
    gathering_timer_ = call_.engine.timers.after(pause, call_.waker());
  }

  // Returns about how many bytes that took.
  std::size_t add(const task::Receipt& receipt) {
    v1::Receipt& view = *response_.add_receipts();
    view.set_index(receipt.index);
    receipt.error ? view.mutable_error()->CopyFrom(*receipt.error) : view.set_id(receipt.task.id());
    ++receipts_;
    if (receipt.result_follows) ++results_owed_;
    return receipt.error ? view.ByteSizeLong() : 2 * sizeof(std::uint64_t);
  }

  Call& call_;
  SubmissionPtr latest_;
  Cleanup waiting_;
  bool is_reading_ = false;
  std::uint64_t specs_ = 0;
  std::uint64_t receipts_ = 0;
  std::uint64_t results_owed_ = 0;

  std::deque<task::TaskId> to_watch_;
  std::vector<task::TaskId> unknown_ids_;
  const std::function<task::TaskPtr(task::TaskId)> find_to_watch_ = [this](task::TaskId id) {
    task::TaskPtr task = call_.engine.find(id);
    if (!task) unknown_ids_.push_back(id);
    if (task && call_.caller->owner != 0)
      call_.caller->require_control(id, task->owner, task->spec.unpack().pool());
    return task;
  };

  task::Clock::time_point gathering_until_;
  Cleanup gathering_timer_;
  Inbox::News news_;
  std::size_t next_receipt_ = 0;
  std::size_t next_result_ = 0;
  v1::SubmitTasksResponse response_;  // Reused, with its parts.
};

Co<> submit_tasks(Call& call) {
  SubmitStream stream(call);
  co_await stream.serve();
}

Co<v1::RetryTasksResponse> retry_tasks(Call& call, v1::RetryTasksRequest& request) {
  require_ids_or_filter(request);
  co_await call.synced();
  std::optional<task::Renewer> renewer;
  const task::InboxPtr& inbox = call.inbox();
  co_await call.blocking([&] { renewer.emplace(call.engine, call.caller, request); });
  for (;;) {
    const SubmissionPtr wave = co_await call.blocking([&] { return renewer->next_wave(inbox); });
    if (!wave) co_return std::move(renewer->response());
    const Cleanup waiting = hand_in(call.engine, wave);
    for (int unanswered = wave->specs.size();;) {
      for (const task::Receipt& receipt : inbox->take().receipts) {
        renewer->record(receipt);
        --unanswered;
      }
      if (unanswered == 0) break;
      co_await call.next_event();
    }
  }
}

}  // namespace

void add_submit_routes(Routes& routes) {
  const std::string service = "/poold.v1.TaskService/";
  routes[service + "SubmitTask"] = {v1::ROLE_SUBMITTER, Span::kOpenEnded,
                                    with_request(&submit_task)};
  routes[service + "SubmitTasks"] = {v1::ROLE_SUBMITTER, Span::kOpenEnded, &submit_tasks};
  routes[service + "RetryTasks"] = {v1::ROLE_SUBMITTER, Span::kOpenEnded,
                                    with_request(&retry_tasks)};
}

}  // namespace poold::rpc
