#pragma once

#include <string>

#include "common/posix.h"

namespace poold::net {

struct TcpListener {
  Fd socket;            // Close-on-exec, and does not block.
  std::string address;  // With the real port where the given one is 0.
  bool is_loopback = false;
};

// From "HOST:PORT" or "[IPV6]:PORT". Throws std::runtime_error.
TcpListener listen_on_tcp(const std::string& address);

}  // namespace poold::net
