#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "model/caller.h"
#include "service/service.h"
#include "store/records.pb.h"

namespace poold::rpc {

// The bearer tokens, of which only hashes are kept. For the loop's thread. Changes go to the
// store, and throw a Refusal.
class Tokens {
 public:
  using ByName = std::map<std::string, stored::Token>;

  Tokens(service::Service& service, std::function<void(std::uint64_t owner)> on_revoked);

  // Null if there is none.
  std::shared_ptr<const model::Caller> find(std::string_view secret) const;
  const ByName& all() const { return by_name_; }

  // Returns the secret.
  std::string create(v1::Token& token);
  void revoke(const std::string& name);

 private:
  void add(const stored::Token& record);

  service::Service& service_;
  const std::function<void(std::uint64_t)> on_revoked_;
  ByName by_name_;
  std::map<std::string, std::shared_ptr<const model::Caller>> by_hash_;
};

}  // namespace poold::rpc
