#include "rpc/auth/tokens.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <google/protobuf/util/time_util.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <random>

#include "model/refusal.h"

namespace poold::rpc {
namespace {

using model::refuse;

constexpr std::size_t kSecretBytes = 32;
// Beside one for each of limits.max_nodes, as a launcher gives each of its nodes a token.
constexpr std::size_t kMostTokens = 10'000;
// Each costs a commit.
constexpr Duration kTimeBetweenStoredUses = std::chrono::minutes(1);

unsigned char* bytes_of(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

// Not positive once it has expired.
Duration time_left(const v1::Token& token) {
  if (!token.has_expire_time()) return Duration::max();
  return std::chrono::seconds(token.expire_time().seconds()) +
         Duration(token.expire_time().nanos() - wall_clock_now());
}

std::string describe_expiry(const v1::Token& token) {
  google::protobuf::Timestamp time;
  time.set_seconds(token.expire_time().seconds());
  return fmt::format("the token {} expired at {}", token.name(),
                     google::protobuf::util::TimeUtil::ToString(time));
}

bool is_in_near_future(const google::protobuf::Timestamp& time) {
  const std::int64_t now = Duration(wall_clock_now()) / std::chrono::seconds(1);
  return time.seconds() >= now && time.nanos() >= 0 && time.nanos() < 1'000'000'000 &&
         time.seconds() - now <= kLongestDuration / std::chrono::seconds(1);
}

void check_token(const v1::Token& token, const config::Limits& limits) {
  const auto require = [](bool holds, const std::string& complaint) {
    if (!holds) refuse(v1::ERROR_REASON_INVALID_REQUEST, "{}", complaint);
  };
  require(is_valid_name(token.name()), fmt::format("a token's name is {}", kNameRule));
  require(token.role() != v1::ROLE_UNSPECIFIED && v1::Role_IsValid(token.role()),
          "a token needs a role: viewer, submitter, admin or node");
  require(token.role() != v1::ROLE_VIEWER || !token.allow_commands(),
          "a viewer cannot be allowed commands");
  require(token.role() != v1::ROLE_NODE || !token.allow_commands(),
          "a node cannot be allowed commands; it submits nothing");
  require(!token.has_expire_time() || is_in_near_future(token.expire_time()),
          "a token's expire_time must be in the future, by at most " +
              format_duration(kLongestDuration));
  require(std::cmp_less_equal(token.pools_size(), limits.max_pools),
          fmt::format("a token can name at most limits.max_pools ({}) pools", limits.max_pools));
  for (const std::string& pool : token.pools()) {
    require(is_valid_name(pool), fmt::format("a pool's name is {}", kNameRule));
  }
}

}  // namespace

// A secret is random and long, so a plain hash is as good as a slow one.
std::string hash_of_secret(std::string secret) {
  std::string hash(SHA256_DIGEST_LENGTH, 0);
  SHA256(bytes_of(secret), secret.size(), bytes_of(hash));
  return hash;
}

std::string new_secret(std::string_view prefix) {
  std::string random(kSecretBytes, 0);
  if (RAND_bytes(bytes_of(random), kSecretBytes) != 1)
    throw std::runtime_error("no random bytes are to be had");
  return std::string(prefix) + absl::BytesToHexString(random);
}

bool has_expired(const v1::Token& token) { return time_left(token) <= Duration::zero(); }

std::optional<std::string> bearer_secret_of(const Stream& stream) {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string header(stream.metadata("authorization"));
  if (!absl::StartsWithIgnoreCase(header, kScheme.data())) return std::nullopt;
  return header.substr(kScheme.size());
}

Tokens::Tokens(service::Service& service, Loop& loop, Timers& timers, OnEnded on_ended)
    : service_(service), loop_(loop), timers_(timers), on_ended_(std::move(on_ended)) {
  for (const auto& [name, bytes] : service.stored_tokens()) {
    stored::Token record;
    if (!record.ParseFromString(bytes) || record.owner() == 0) {
      throw store::unreadable("the token " + name);
    }
    add(record);
  }
  if (const service::Term* term = service.term()) {
    v1::Token token;
    token.set_name(kServersToken);
    token.set_role(v1::ROLE_NODE);
    of_servers_ = {.caller = std::make_shared<model::Caller>(model::Caller{token, /*owner=*/1}),
                   .store_use_from = model::Time::max()};
    by_hash_[hash_of_secret(term->facts().servers_secret)] = &of_servers_;
  }
  review();
}

void Tokens::add(const stored::Token& record) {
  Entry& entry = by_name_[record.token().name()];
  entry = {.record = record,
           .caller = std::make_shared<model::Caller>(model::Caller{record.token(), record.owner()}),
           .has_expired = time_left(record.token()) <= Duration::zero()};
  by_hash_[record.secret_sha256()] = &entry;
}

void Tokens::review() {
  Duration soonest = Duration::max();
  std::vector<v1::Token> of_nodes;
  for (auto& [name, entry] : by_name_) {
    const v1::Token& token = entry.record.token();
    const Duration left = time_left(token);
    const bool had_expired = std::exchange(entry.has_expired, left <= Duration::zero());
    if (!entry.has_expired) {
      soonest = std::min(soonest, left);
      if (token.role() == v1::ROLE_NODE) of_nodes.push_back(token);
    } else if (!had_expired) {
      on_ended_(entry.record.owner(), describe_expiry(token));
    }
  }
  service_.nodes().expect(of_nodes);
  next_review_ = soonest == Duration::max()
                     ? Cleanup()
                     : timers_.after(std::min(soonest, kLongestTimeBetweenReviews),
                                     [this] { loop_.post([this] { review(); }); });
}

std::shared_ptr<const model::Caller> Tokens::use(std::string_view secret) {
  const auto found = by_hash_.find(hash_of_secret(std::string(secret)));
  return use(found == by_hash_.end() ? nullptr : found->second);
}

std::shared_ptr<const model::Caller> Tokens::use(const std::string& name, std::uint64_t owner) {
  return use(find(name, owner));
}

std::shared_ptr<const model::Caller> Tokens::use(Entry* entry) {
  if (entry == nullptr) refuse(v1::ERROR_REASON_BAD_TOKEN, "the token is unknown or revoked");
  const v1::Token& token = entry->record.token();
  if (time_left(token) <= Duration::zero())
    refuse(v1::ERROR_REASON_BAD_TOKEN, "{}", describe_expiry(token));
  note_use(*entry);
  return entry->caller;
}

Tokens::Entry* Tokens::find(const std::string& name, std::uint64_t owner) {
  const auto found = by_name_.find(name);
  return found != by_name_.end() && found->second.record.owner() == owner ? &found->second
                                                                          : nullptr;
}

void Tokens::note_use(const model::Caller& caller) {
  if (Entry* entry = find(caller.token.name(), caller.owner)) note_use(*entry);
}

void Tokens::note_use(Entry& entry) {
  v1::Token& token = *entry.record.mutable_token();
  set_time(token.mutable_last_use_time(), Duration(wall_clock_now()));
  if (const model::Time now = model::Clock::now(); now >= entry.store_use_from) {
    entry.store_use_from = now + kTimeBetweenStoredUses;
    service_.store_token(token.name(), entry.record.SerializeAsString());
  }
}

service::TokensByOwner Tokens::valid() const {
  service::TokensByOwner tokens;
  for (const auto& [name, entry] : by_name_) {
    if (!entry.has_expired) tokens[entry.caller->owner] = entry.caller;
  }
  return tokens;
}

std::string Tokens::create(v1::Token& token) {
  const config::Limits limits = service_.settings()->limits;
  check_token(token, limits);
  if (by_name_.contains(token.name())) {
    refuse(v1::ERROR_REASON_ALREADY_EXISTS, "there is a token named {} already", token.name());
  }
  if (by_name_.size() >= kMostTokens + limits.max_nodes) {
    refuse(v1::ERROR_REASON_AT_LIMIT,
           "there can be at most {} tokens more than limits.max_nodes ({}); revoke some",
           kMostTokens, limits.max_nodes);
  }
  set_time(token.mutable_create_time(), Duration(wall_clock_now()));
  token.clear_last_use_time();
  std::string secret = new_secret();
  std::random_device random;
  stored::Token record;
  *record.mutable_token() = token;
  // The ids above these are for local users.
  record.set_owner(std::uniform_int_distribution<std::int64_t>(1)(random));
  record.set_secret_sha256(hash_of_secret(secret));
  add(record);
  service_.store_token(token.name(), record.SerializeAsString());
  review();
  return secret;
}

void Tokens::revoke(const std::string& name) {
  const auto entry = by_name_.extract(name);
  if (!entry) refuse(v1::ERROR_REASON_NOT_FOUND, "there is no token named '{}'", name);
  by_hash_.erase(entry.mapped().record.secret_sha256());
  service_.store_token(name, std::nullopt);
  on_ended_(entry.mapped().record.owner(), "the token has been revoked");
  review();
}

}  // namespace poold::rpc
