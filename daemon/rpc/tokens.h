#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "task/caller.h"
#include "task/engine.h"

namespace poold::rpc {

// The bearer tokens, of which only hashes are kept. For the loop's thread. Changes go to the
// journal, and throw a Refusal.
class Tokens {
 public:
  using ByName = std::map<std::string, stored::Token>;

  Tokens(task::Engine& engine, std::function<void(std::uint64_t owner)> on_revoked);

  // Null if there is none.
  std::shared_ptr<const task::Caller> find(std::string_view secret) const;
  const ByName& all() const { return by_name_; }

  // Returns the secret.
  std::string create(v1::Token& token);
  void revoke(const std::string& name);

 private:
  void add(const stored::Token& record);

  task::Engine& engine_;
  const std::function<void(std::uint64_t)> on_revoked_;
  ByName by_name_;
  std::map<std::string, std::shared_ptr<const task::Caller>> by_hash_;
};

}  // namespace poold::rpc
