#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "model/caller.h"
#include "rpc/loop.h"
#include "rpc/stream.h"
#include "rpc/timers.h"
#include "service/service.h"
#include "store/records.pb.h"

namespace poold::rpc {

// The name of the token that servers share. No other can have it.
inline constexpr const char* kServersToken = "(servers)";
// Timers run on the steady clock, and the wall clock can jump.
inline constexpr Duration kLongestTimeBetweenReviews = std::chrono::minutes(1);

// As it is stored.
std::string hash_of_secret(std::string secret);
std::string new_secret(std::string_view prefix = "poold_");
bool has_expired(const v1::Token& token);
// What follows "authorization: Bearer ", if the call has that.
std::optional<std::string> bearer_secret_of(const Stream& stream);

// The bearer tokens, of which only hashes are kept. For the loop's thread. Changes go to the
// store, and throw a Refusal.
class Tokens {
 public:
  struct Entry {
    stored::Token record;
    std::shared_ptr<const model::Caller> caller;
    model::Time store_use_from{};  // Until then, a use is noted only in memory.
    bool has_expired = false;      // As far as `on_ended` has been told.
  };
  using ByName = std::map<std::string, Entry>;
  // A token has been revoked or has expired.
  using OnEnded = std::function<void(std::uint64_t owner, const std::string& why)>;

  Tokens(service::Service& service, Loop& loop, Timers& timers, OnEnded on_ended);

  // Notes the use. Throws a Refusal unless the secret is that of a valid token.
  std::shared_ptr<const model::Caller> use(std::string_view secret);
  // Likewise, for a sign-in that the token has made.
  std::shared_ptr<const model::Caller> use(const std::string& name, std::uint64_t owner);
  // For a call that lasts. Does nothing if the token has been revoked.
  void note_use(const model::Caller& caller);
  const ByName& all() const { return by_name_; }
  service::TokensByOwner valid() const;

  // Returns the secret.
  std::string create(v1::Token& token);
  void revoke(const std::string& name);

 private:
  void add(const stored::Token& record);
  std::shared_ptr<const model::Caller> use(Entry* entry);
  Entry* find(const std::string& name, std::uint64_t owner);
  void note_use(Entry& entry);
  // Ends the tokens that have expired, and tells the service which nodes may join. After each
  // change, and when a token is due to expire.
  void review();

  service::Service& service_;
  Loop& loop_;
  Timers& timers_;
  const OnEnded on_ended_;
  ByName by_name_;
  Entry of_servers_;  // Never listed or stored.
  std::map<std::string, Entry*> by_hash_;
  Cleanup next_review_;
};

}  // namespace poold::rpc
