#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "config/settings.h"
#include "fleet/protocol.pb.h"

namespace poold::fleet {

// A node's end of one Join call. For the loop's thread. Destroying it ends the call and its events,
// also during one of them.
class Connection {
 public:
  struct Failure {
    std::string text;
    // Trying again is in vain until somebody changes a token, a certificate, a name or a program.
    bool is_lasting = false;
    // Set if the server stands by. Empty if it knows of no leader.
    std::optional<std::string> leader{};
  };
  struct Events {
    std::function<void()> writable;  // Once connected, and after each write.
    std::function<void(wire::ToNode&)> message;
    std::function<void(const Failure&)> closed;
  };

  virtual ~Connection() = default;

  virtual bool is_writable() const = 0;
  virtual void write(const wire::FromNode& message) = 0;
};

// Reads the token and the certificate afresh, and throws std::exception if it cannot.
using Dial = std::function<std::unique_ptr<Connection>(
    const std::string& address, const config::Join& join, Connection::Events events)>;

}  // namespace poold::fleet
