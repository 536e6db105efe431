#pragma once

#include <functional>

#include "service/service.h"

namespace poold::launcher {

// What launchers need of the server that they run in. The functions may block, and throw a Refusal.
struct Host {
  service::Service& service;
  std::vector<std::string> listen;                            // With the ports that were bound.
  std::filesystem::path certificate;                          // The one that the server has made.
  std::filesystem::path program;                              // `poold`.
  std::function<std::string(const v1::Token&)> create_token;  // Returns the secret.
  std::function<void(const std::string& name)> revoke_token;
};

}  // namespace poold::launcher
