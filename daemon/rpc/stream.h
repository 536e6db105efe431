#pragma once

#include <google/protobuf/message.h>

#include <functional>
#include <memory>
#include <string>

#include "poold/v1/error.pb.h"
#include "rpc/auth/certificate_watcher.h"
#include "rpc/receive_budget.h"

namespace poold::rpc {

// One call's messages. For the loop's thread. Each operation completes through the listener, and
// only one read and one write may be under way.
class Stream {
 public:
  enum class Event { kRead, kNothingMoreToRead, kWritten, kCancelled, kClosed };

  virtual ~Stream() = default;

  virtual const std::string& method() const = 0;
  // Whether it came through a Unix socket.
  virtual bool is_local() const = 0;
  virtual bool is_http() const = 0;
  // The descriptor of a local call's connection. It stays open as long as the call.
  virtual int connection() const = 0;
  // For the log: an address, or a local caller's uid.
  virtual std::string peer() const = 0;
  virtual std::string_view metadata(std::string_view key) const = 0;

  // kClosed comes last, after finish(), and the stream may be destroyed during that event.
  virtual void listen(std::function<void(Event)> listener) = 0;
  // A large request holds a share of a common budget until it is parsed, so read only when ready.
  virtual void read() = 0;
  // After kRead. Throws a Refusal.
  virtual void parse(google::protobuf::Message& message) = 0;
  virtual void write(const google::protobuf::Message& message) = 0;
  // With a last message, or an error, or neither.
  virtual void finish(const google::protobuf::Message* message, const v1::Error* error) = 0;
};

// What gRPC and HTTP share, so that their calls have one server and one set of limits.
struct Intake {
  // Connections with TLS need `watcher`.
  Intake(Loop& its_loop, const config::Limits& limits, std::unique_ptr<CertificateWatcher> watcher,
         std::function<void(std::unique_ptr<Stream>)> take_call)
      : loop(its_loop),
        largest_request(limits.max_payload_bytes + kRequestAllowance),
        budget(loop, kLargestRequestsAtOnce * largest_request),
        certificates(std::move(watcher)),
        on_call(std::move(take_call)) {}

  // A request may be this much larger than max_payload_bytes: for a stream's message of many specs,
  // and so that a payload somewhat too large is refused with its size.
  static constexpr std::size_t kRequestAllowance = 48 << 20;
  // The budget has room for so many of the largest requests.
  static constexpr std::size_t kLargestRequestsAtOnce = 2;

  Loop& loop;
  const std::size_t largest_request;
  ReceiveBudget budget;
  const std::unique_ptr<CertificateWatcher> certificates;
  const std::function<void(std::unique_ptr<Stream>)> on_call;  // Runs on the loop's thread.
};

}  // namespace poold::rpc
