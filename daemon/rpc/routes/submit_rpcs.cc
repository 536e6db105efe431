// The calls that make tasks.

#include <deque>

#include "poold/v1/task_service.pb.h"
#include "rpc/auth/tokens.h"
#include "rpc/response_pacer.h"
#include "rpc/routes.h"

namespace poold::rpc {
namespace {

using service::Mailbox;
using service::Snapshot;
using service::SubmissionPtr;
using service::TaskId;

// A stream is not read while this many of its specs have had no receipt.
constexpr std::uint64_t kMostUnanswered = 20'000;
constexpr std::uint64_t kMostWatched = 1'000'000;

constexpr int kMostGatheredRequests = 32;
constexpr std::size_t kMostGatheredSpecs = 1000;
constexpr std::size_t kMostGatheredBytes = 128 << 10;

SubmissionPtr new_submission(Call& call, Mailbox::Interest interest) {
  auto submission = std::make_shared<service::Submission>();
  submission->mailbox = call.mailbox(interest);
  return submission;
}

void take_options(const auto& request, service::Submission& submission) {
  submission.wait_for_room = request.wait_for_room();
  submission.wait_for_result = request.wait_for_result();
}

std::string warning_in(const engine::Receipt& receipt) {
  return fmt::format("task {} {}", receipt.id, *receipt.lack_of_node);
}

// Until the result ends, the submission may wait for room.
Co<Cleanup> hand_in(Call& call, const SubmissionPtr& submission) {
  service::Submissions& submissions = call.service.submissions();
  const bool is_submitted = submissions.try_submit(submission);
  if (submission->is_decided) co_return Cleanup();
  Cleanup abandon([&submissions, submission] { submissions.abandon(*submission); });
  if (!is_submitted) {
    co_await call.blocking([&] { submissions.look_up(*submission, *call.caller); });
    submissions.submit(submission);
  }
  co_return abandon;
}

Co<v1::SubmitTaskResponse> submit_task(Call& call, v1::SubmitTaskRequest& request) {
  const bool may_be_instant = request.wait_for_result() && request.spec().has_call();
  const SubmissionPtr submission = new_submission(call, Mailbox::Interest::kOutcome);
  take_options(request, *submission);
  call.service.submissions().add(*submission, *call.caller, *call.service.settings(),
                                 *request.mutable_spec());
  request.clear_spec();
  const Cleanup waiting = co_await hand_in(call, submission);

  v1::SubmitTaskResponse response;
  Snapshot task;
  for (;;) {
    Mailbox::News news;
    call.take_news(news);
    for (const engine::Receipt& receipt : news.receipts) {
      if (receipt.error) throw model::Refusal(*receipt.error);
      task = receipt.task;
      if (task && receipt.lack_of_node) response.set_warning(warning_in(receipt));
    }
    if (!news.ended.empty()) task = news.ended.front();
    if (task) break;
    if (may_be_instant) call.services.loop.expect_post();
    co_await call.next_event();
  }
  service::describe(task, *call.caller, service::Detail::kWithResult, *response.mutable_task());
  co_return response;
}

class SubmitStream {
 public:
  explicit SubmitStream(Call& call) : call_(call) {}

  Co<> serve() {
    for (;;) {
      // Whatever adds to the backlog waits until the client has taken the last of it.
      const bool is_flushed = !call_.is_writing() && !write_news();
      if (is_flushed && is_ready_for_specs() && unsubmitted_.empty()) keep_reading();
      if (call_.has_message()) {
        take_request();
      } else if (is_flushed && !unsubmitted_.empty() && is_ready_for_specs()) {
        co_await gather_and_submit();
      } else if (is_flushed && !to_watch_.empty()) {
        co_await watch_some();
      } else if (is_flushed && call_.has_read_all() && unsubmitted_.empty() &&
                 receipts_ == specs_ && results_owed_ == 0) {
        co_return;
      } else {
        co_await call_.next_event();
      }
    }
  }

 private:
  bool is_ready_for_specs() const {
    return (!latest_ || latest_->is_decided) && specs_ - receipts_ < kMostUnanswered;
  }

  void keep_reading() {
    if (!std::exchange(is_reading_, true)) call_.start_read();
  }

  // Small requests that have arrived already go to the engine together, and so to its workers.
  Co<> gather_and_submit() {
    const service::Submission& first = *unsubmitted_.front();
    for (int requests = 1;; ++requests) {
      if (requests < kMostGatheredRequests && unsubmitted_.size() == 1 && to_watch_.empty() &&
          first.drafts.size() < kMostGatheredSpecs && first.bytes < kMostGatheredBytes) {
        keep_reading();
      }
      co_await call_.yield();
      if (!call_.has_message()) break;
      take_request();
    }
    latest_ = std::move(unsubmitted_.front());
    unsubmitted_.pop_front();
    latest_->first_index = specs_;
    specs_ += latest_->drafts.size();
    waiting_ = co_await hand_in(call_, latest_);
  }

  void take_request() {
    // For the loop's one thread. A request of a few hundred small specs allocates little else.
    alignas(std::max_align_t) static std::array<char, 256 << 10> first_block;
    google::protobuf::Arena arena(first_block.data(), first_block.size());
    auto& request = *google::protobuf::Arena::CreateMessage<v1::SubmitTasksRequest>(&arena);
    call_.take_message(request);
    is_reading_ = false;
    require_few_enough(request.specs_size(), "specs");
    require_few_enough(request.watch_ids_size(), "ids");
    if (!request.watch_ids().empty() && results_owed_ > kMostWatched) {
      model::refuse(v1::ERROR_REASON_TOO_LARGE, "a stream can watch at most {} tasks at a time",
                    kMostWatched);
    }
    to_watch_.insert(to_watch_.end(), request.watch_ids().begin(), request.watch_ids().end());
    results_owed_ += request.watch_ids_size();
    pacer_.note_request(request.specs_size());

    // A dependency may be a task of the request before, which has to exist first.
    const auto has_dependencies = [](const v1::TaskSpec& spec) { return !spec.after().empty(); };
    if (unsubmitted_.empty() || std::ranges::any_of(request.specs(), has_dependencies)) {
      unsubmitted_.push_back(new_submission(call_, Mailbox::Interest::kEverything));
    }
    service::Submission& submission = *unsubmitted_.back();
    take_options(request, submission);
    const auto settings = call_.service.settings();
    for (v1::TaskSpec& spec : *request.mutable_specs()) {
      call_.service.submissions().add(submission, *call_.caller, *settings, spec);
    }
  }

  Co<> watch_some() {
    service::Tasks& tasks = call_.service.tasks();
    const std::function<Snapshot(TaskId)> find = [&](TaskId id) {
      Snapshot task = tasks.find(id);
      if (!task) unknown_ids_.push_back(id);
      if (task) call_.caller->require_control(id, task.spec().owner().id, task.spec().pool());
      return task;
    };
    const service::MailboxPtr& mailbox = call_.mailbox();
    const std::size_t bytes = call_.message_bytes();
    co_await call_.blocking([&] { tasks.watch_some(mailbox, to_watch_, bytes, find); });
  }

  // False if there is none.
  bool write_news() {
    if (model::Clock::now() < gathering_until_ && !call_.is_ending()) return false;
    Mailbox::News news;
    call_.take_news(news);
    to_watch_.insert(to_watch_.end(), news.overflow.begin(), news.overflow.end());
    if (news.receipts.empty() && news.ended.empty() && unknown_ids_.empty()) return false;

    google::protobuf::Arena arena;
    auto& response = *google::protobuf::Arena::CreateMessage<v1::SubmitTasksResponse>(&arena);
    for (const engine::Receipt& receipt : news.receipts) add(receipt, response);
    for (const Snapshot& task : news.ended) {
      service::describe(task, /*with_small_output=*/true, *response.add_results());
    }
    for (const TaskId id : std::exchange(unknown_ids_, {})) response.add_results()->set_id(id);
    results_owed_ -= response.results_size();
    call_.start_write(response);
    const model::Time now = model::Clock::now();
    const Duration pause = pacer_.pause_after_response(response.results_size(), results_owed_, now);
    if (pause > Duration::zero() && news.is_all) {
      gathering_until_ = now + pause;
      gathering_timer_ = call_.services.timers.after(pause, call_.waker());
    }
    return true;
  }

  void add(const engine::Receipt& receipt, v1::SubmitTasksResponse& response) {
    v1::Receipt& view = *response.add_receipts();
    view.set_index(receipt.index);
    receipt.error ? view.mutable_error()->CopyFrom(*receipt.error) : view.set_id(receipt.id);
    if (receipt.lack_of_node) view.set_warning(warning_in(receipt));
    ++receipts_;
    if (receipt.result_follows) ++results_owed_;
  }

  Call& call_;
  std::deque<SubmissionPtr> unsubmitted_;  // At most two.
  SubmissionPtr latest_;
  Cleanup waiting_;
  bool is_reading_ = false;
  std::uint64_t specs_ = 0;
  std::uint64_t receipts_ = 0;
  std::uint64_t results_owed_ = 0;

  std::deque<TaskId> to_watch_;
  std::vector<TaskId> unknown_ids_;
  ResponsePacer pacer_;
  model::Time gathering_until_;
  Cleanup gathering_timer_;
};

Co<> submit_tasks(Call& call) {
  SubmitStream stream(call);
  co_await stream.serve();
}

Co<v1::RetryTasksResponse> retry_tasks(Call& call, v1::RetryTasksRequest& request) {
  require_ids_or_filter(request);
  call.service.edits().check(*call.caller, request.edit());
  co_await call.synced();
  const engine::RightsCheck check_rights = service::rights_check_for(
      request.edit(), call.services.tokens.valid(), call.service.settings());
  std::optional<service::Retry> retry;
  const service::MailboxPtr& mailbox = call.mailbox();
  co_await call.blocking([&] {
    retry.emplace(call.service.retry_parts(), *call.caller, request, check_rights, mailbox);
  });
  while (!retry->is_done()) {
    co_await call.blocking([&] { retry->submit_some(); });
    while (retry->awaits_receipts()) {
      Mailbox::News news;
      call.take_news(news);
      for (const engine::Receipt& receipt : news.receipts) retry->record(receipt);
      if (news.receipts.empty()) co_await call.next_event();
    }
  }
  co_return std::move(retry->response());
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
