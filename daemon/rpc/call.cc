#include "rpc/call.h"

#include <spdlog/spdlog.h>

#include "model/refusal.h"
#include "rpc/message_pieces.h"

namespace poold::rpc {
namespace {

using google::protobuf::Message;
using model::make_error;

v1::Error error_for_current_exception() {
  try {
    throw;
  } catch (const model::Refusal& refusal) {
    return refusal.error();
  } catch (const std::invalid_argument& error) {
    return make_error(v1::ERROR_REASON_INVALID_REQUEST, error.what());
  } catch (const store::StoreError& error) {
    return make_error(v1::ERROR_REASON_STORAGE, error.what());
  } catch (const std::system_error& error) {
    return make_error(v1::ERROR_REASON_AT_LIMIT, error.what());
  } catch (const std::exception& error) {
    spdlog::error("a call failed: {}", error.what());
    return make_error(v1::ERROR_REASON_INTERNAL, error.what());
  }
}

}  // namespace

Call::Call(Services& shared, std::unique_ptr<Stream> stream)
    : services(shared), service(shared.service), stream_(std::move(stream)) {}

void Call::start(Body body, std::function<void()> closed) {
  stream_->listen([this, closed = std::move(closed)](Stream::Event event) {
    event == Stream::Event::kClosed ? closed() : on_event(event);
  });
  coroutine_.emplace(serve(std::move(body))).start();
}

Co<> Call::serve(Body body) {
  std::optional<v1::Error> error;
  try {
    co_await body(*this);
  } catch (const Cancelled&) {  // There is nobody to tell.
  } catch (const std::exception&) {
    error = error_for_current_exception();
  }
  if (mailbox_) service.tasks().close(*mailbox_);
  while (is_writing_) co_await Suspension(*this);
  if (!has_responded_) stream_->finish(nullptr, error ? &*error : nullptr);
}

void Call::on_event(Stream::Event event) {
  has_message_ |= event == Stream::Event::kRead;
  has_read_all_ |= event == Stream::Event::kNothingMoreToRead;
  is_cancelled_ |= event == Stream::Event::kCancelled;
  if (event == Stream::Event::kWritten) {
    is_writing_ = false;
    services.unsent_bytes -= unsent_bytes_;
  }
  resume();
}

void Call::resume() {
  if (suspended_) std::exchange(suspended_, nullptr).resume();
}

void Call::abort(v1::Error error) {
  aborted_ = std::move(error);
  waker()();
}

void Call::end_when_idle(v1::Error error) {
  ending_ = std::move(error);
  waker()();
}

Co<> Call::next_event() {
  if (ending_ && !is_writing_) throw model::Refusal(*ending_);
  if (!is_cancelled_ && !aborted_) co_await Suspension(*this);
  if (is_cancelled_) throw Cancelled();
  if (aborted_) throw model::Refusal(*aborted_);
}

Co<> Call::yield() {
  bool is_over = false;
  services.loop.defer([this, &is_over] {
    is_over = true;
    resume();
  });
  while (!is_over) co_await Suspension(*this);
}

std::function<void()> Call::waker() {
  return [&loop = services.loop, self = weak_from_this()] {
    loop.post([self] {
      if (const auto call = self.lock()) call->resume();
    });
  };
}

void Call::start_read() { stream_->read(); }

void Call::take_message(Message& message) {
  has_message_ = false;
  stream_->parse(message);
}

Co<bool> Call::read(Message& message) {
  start_read();
  while (!has_message_ && !has_read_all_) co_await next_event();
  if (!has_message_) co_return false;
  take_message(message);
  // No limit counts these, and a call or a schedule could keep them for ever.
  if (message.ByteSizeLong() > kLargestWholeMessage) message.DiscardUnknownFields();
  co_return true;
}

void Call::start_write(const Message& message) {
  is_writing_ = true;
  stream_->write(message);
  services.unsent_bytes += unsent_bytes_ = message.GetCachedSize();
}

std::size_t Call::message_bytes() const {
  constexpr std::size_t kMuchUnsent = 32 << 20;
  return services.unsent_bytes < kMuchUnsent ? 1 << 20 : 16 << 10;
}

void Call::respond(const Message& message) {
  has_responded_ = true;
  stream_->finish(&message, nullptr);
}

// Nothing cuts this wait short, as the helper is using the coroutine's frame.
Co<> Call::run_on_helper(std::function<void()> work) {
  std::exception_ptr failure;
  bool is_done = false;
  const auto try_work = [&] {
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
  };
  const auto take_result = [&] {
    is_done = true;
    resume();
  };
  services.helpers.run({try_work, take_result});
  while (!is_done) co_await Suspension(*this);
  if (failure) std::rethrow_exception(failure);
}

Co<std::string> Call::synced() {
  const auto commit = service.await_commit(waker());
  if (!commit) co_return std::string();
  while (!commit->is_done) co_await next_event();
  co_return commit->failure;
}

Co<> Call::require_stored() {
  const std::string failure = co_await synced();
  if (failure.empty()) co_return;
  model::refuse(v1::ERROR_REASON_STORAGE, "this is in force, but is not stored yet: {}", failure);
}

Co<> Call::sleep(Duration duration) {
  const model::Clock::time_point until = model::Clock::now() + duration;
  const Cleanup timer = services.timers.after(duration, waker());
  while (model::Clock::now() < until) co_await next_event();
}

const service::MailboxPtr& Call::mailbox(service::Mailbox::Interest interest) {
  if (!mailbox_) mailbox_ = std::make_shared<service::Mailbox>(interest, waker());
  return mailbox_;
}

void Call::take_news(service::Mailbox::News& news) {
  service.tasks().take_news(*mailbox(), message_bytes(), news);
}

Co<std::vector<service::TaskId>> Call::outcome_of(service::SweepPtr sweep) {
  while (!sweep->is_done) co_await next_event();
  co_return service::take_ids(*sweep);
}

void Call::log_action(std::string_view action) const {
  if (!sign_in.empty()) {
    return spdlog::info("{}, signed in at {}, {}", caller->describe(), stream_->peer(), action);
  }
  if (caller->owner == 0) return spdlog::info("a local admin ({}) {}", stream_->peer(), action);
  if (caller->uid) return spdlog::info("{} ({}) {}", caller->describe(), stream_->peer(), action);
  spdlog::info("the token {} {} {} {}", caller->token.name(),
               stream_->is_local() ? "used by" : "at", stream_->peer(), action);
}

}  // namespace poold::rpc
