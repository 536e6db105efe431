#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <type_traits>

#include "fleet/executor.h"
#include "fleet/remote_reads.h"
#include "poold/v1/daemon_service.pb.h"
#include "rpc/co.h"
#include "rpc/helpers.h"
#include "rpc/stream.h"
#include "rpc/timers.h"
#include "service/service.h"

namespace poold::rpc {

class HttpTransport;
class SignIns;
class Tokens;

// What the daemon's wiring does for calls. These may block, and throw.
struct Controls {
  std::function<v1::ReloadResponse()> reload;
  std::function<void()> restart;
  // Adds warnings, and a reason if there is none yet and the daemon cannot serve. Never blocks.
  std::function<void(v1::GetHealthResponse&)> add_health;
};

// What calls work with. For the loop's thread, except for what is thread-safe by itself.
struct Services {
  service::Service& service;
  Loop& loop;
  Timers& timers;
  Helpers& helpers;
  fleet::Executor& executor;
  Tokens& tokens;
  SignIns& sign_ins;
  HttpTransport& http;
  Controls controls;
  v1::GetHealthResponse facts;   // The part of the health report that never changes.
  std::size_t open_calls = 0;    // Those that count against limits.max_open_calls.
  std::size_t unsent_bytes = 0;  // In messages that clients have yet to take.
  fleet::RemoteReadsByNode remote_reads;
};

// One open RPC, served by a coroutine on the loop's thread.
//
// Any event resumes the coroutine: a message read or written, news in its mailbox, a waker. So code
// waits as with a condition variable: `while (!condition) co_await call.next_event();`.
class Call : public std::enable_shared_from_this<Call> {
 public:
  using Body = std::function<Co<>(Call&)>;

  Call(Services& shared, std::unique_ptr<Stream> stream);

  // Answers with an error if the body throws. `closed` is the last thing that the call does.
  void start(Body body, std::function<void()> closed);
  // Ends the call with this error: at once, or when it would next wait for anything but a write.
  void abort(v1::Error error);
  void end_when_idle(v1::Error error);
  bool is_ending() const { return ending_.has_value(); }

  // Throws once the call is cancelled or ended.
  Co<> next_event();
  // Lets every other call have a turn.
  Co<> yield();
  // The result is thread-safe, and may outlive the call.
  std::function<void()> waker();

  void start_read();
  bool has_message() const { return has_message_; }
  bool has_read_all() const { return has_read_all_; }
  void take_message(google::protobuf::Message& message);
  // False if the client has no more to send.
  Co<bool> read(google::protobuf::Message& message);

  void start_write(const google::protobuf::Message& message);
  bool is_writing() const { return is_writing_; }
  // Keeps only the serialized form while it waits for the client.
  template <class Message>
  Co<> write(Message& message) {
    start_write(message);
    Message().Swap(&message);
    while (is_writing_) co_await next_event();
  }
  // A streamed message takes items until it is this large. While clients leave much unread, that
  // is small, so that each further stalled one costs little.
  std::size_t message_bytes() const;
  // Sends the last message along with the OK status.
  void respond(const google::protobuf::Message& message);

  // Runs `work` on a helper thread. It may use the coroutine's variables.
  template <class Work>
  Co<std::invoke_result_t<Work>> blocking(Work work) {
    if constexpr (std::is_void_v<std::invoke_result_t<Work>>) {
      co_await run_on_helper(std::ref(work));
    } else {
      std::optional<std::invoke_result_t<Work>> result;
      const auto keep_result = [&] { result.emplace(work()); };
      co_await run_on_helper(std::ref(keep_result));
      co_return std::move(*result);
    }
  }

  // Waits until the store has been given every change so far. Returns why it refused, or nothing.
  Co<std::string> synced();
  // Likewise, for a change that the call has made and must not report as done unless it is stored.
  Co<> require_stored();
  Co<> sleep(Duration duration);

  // Made on first use, and closed with the call.
  const service::MailboxPtr& mailbox(
      service::Mailbox::Interest interest = service::Mailbox::Interest::kEverything);
  // Appends about a message's worth.
  void take_news(service::Mailbox::News& news);
  // Returns the ids that the sweep has dealt with. It must wake this call.
  Co<std::vector<service::TaskId>> outcome_of(service::SweepPtr sweep);

  const Stream& stream() const { return *stream_; }
  void log_action(std::string_view action) const;

  Services& services;
  service::Service& service;
  std::shared_ptr<const model::Caller> caller;  // Null until it is authenticated.
  std::string sign_in;                          // The hash of its token, if that is from SignIn.

 private:
  struct Cancelled {};
  struct Suspension : std::suspend_always {
    explicit Suspension(Call& suspended) : call(suspended) {}
    void await_suspend(std::coroutine_handle<> handle) const { call.suspended_ = handle; }
    Call& call;
  };

  Co<> serve(Body body);
  Co<> run_on_helper(std::function<void()> work);
  void on_event(Stream::Event event);
  void resume();

  const std::unique_ptr<Stream> stream_;
  std::optional<Co<>> coroutine_;
  std::coroutine_handle<> suspended_;
  service::MailboxPtr mailbox_;
  std::size_t unsent_bytes_ = 0;
  std::optional<v1::Error> aborted_;
  std::optional<v1::Error> ending_;
  bool has_message_ = false;
  bool has_read_all_ = false;
  bool is_writing_ = false;
  bool is_cancelled_ = false;
  bool has_responded_ = false;
};

}  // namespace poold::rpc
