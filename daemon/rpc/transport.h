#pragma once

#include <google/protobuf/message.h>

#include <functional>
#include <memory>
#include <string>

#include "config/settings.h"
#include "poold/v1/error.pb.h"
#include "rpc/certificate_watcher.h"
#include "rpc/loop.h"

// All that touches gRPC's library, apart from the loop. Calls come through its generic service, so
// that a caller is authenticated before a byte of its request is read.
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

class Transport {
 public:
  using OnCall = std::function<void(std::unique_ptr<Stream>)>;

  // Starts the loop, on which `on_call` runs. Connections over TCP need `certificates`.
  Transport(Loop& loop, const config::Limits& limits,
            std::unique_ptr<CertificateWatcher> certificates, OnCall on_call);
  ~Transport();

  // Whether Stream::connection() is sure to keep its promise. Later releases of gRPC close the
  // descriptor while calls remain, which could then be taken for those of the next connection.
  static bool can_tell_connections_apart();

  // Takes over a connected socket. Thread-safe.
  void serve(int listener, int connection, bool over_tls);
  // Returns once the calls have ended and their last bytes are sent. Cancels them after `patience`.
  void shut_down(Duration patience);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace poold::rpc
