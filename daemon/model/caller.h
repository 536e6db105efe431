#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "poold/v1/daemon_service.pb.h"

namespace poold::model {

// Who is asking, and what they may touch. The require_ functions throw a Refusal.
struct Caller {
  v1::Token token;
  std::uint64_t owner = 0;           // Zero for the admin socket.
  std::optional<std::uint32_t> uid;  // Of a local user. The token is then made up, with their name.

  static Caller local_admin();
  // A submitter who may run commands, in these pools and no others.
  static Caller local_user(const std::string& name, std::uint32_t uid,
                           const std::vector<std::string>& pools);

  // "the token ci", "the user alice" or "the admin socket".
  std::string describe() const;

  bool is_admin() const { return token.role() == v1::ROLE_ADMIN; }
  bool may_see(const std::string& pool) const;
  // Whether it may read the private parts of such a task, and cancel, retry or depend on it.
  bool controls(std::uint64_t task_owner, const std::string& pool) const;

  void require_pool(const std::string& pool) const;
  void require_every_pool() const;
  void require_control(std::uint64_t task, std::uint64_t task_owner, const std::string& pool) const;
};

}  // namespace poold::model
