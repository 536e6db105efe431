#include "rpc/tokens.h"

#include <absl/strings/escaping.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <random>

#include "model/refusal.h"

namespace poold::rpc {
namespace {

using model::refuse;

constexpr std::size_t kSecretBytes = 32;

unsigned char* bytes_of(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

// A secret is random and long, so a plain hash is as good as a slow one.
std::string hash_of(std::string secret) {
  std::string hash(SHA256_DIGEST_LENGTH, 0);
  SHA256(bytes_of(secret), secret.size(), bytes_of(hash));
  return hash;
}

std::string new_secret() {
  std::string random(kSecretBytes, 0);
  if (RAND_bytes(bytes_of(random), kSecretBytes) != 1)
    throw std::runtime_error("no random bytes are to be had");
  return "poold_" + absl::BytesToHexString(random);
}

void check_token(const v1::Token& token) {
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
  for (const std::string& pool : token.pools()) {
    require(is_valid_name(pool), fmt::format("a pool's name is {}", kNameRule));
  }
}

}  // namespace

Tokens::Tokens(service::Service& service, std::function<void(std::uint64_t)> on_revoked)
    : service_(service), on_revoked_(std::move(on_revoked)) {
  for (const auto& [name, bytes] : service.stored_tokens()) {
    stored::Token record;
    if (!record.ParseFromString(bytes) || record.owner() == 0) {
      throw store::StoreError("poold.db is damaged: the token " + name + " is unreadable");
    }
    add(record);
  }
}

void Tokens::add(const stored::Token& record) {
  by_name_[record.token().name()] = record;
  by_hash_[record.secret_sha256()] =
      std::make_shared<model::Caller>(model::Caller{record.token(), record.owner()});
}

std::shared_ptr<const model::Caller> Tokens::find(std::string_view secret) const {
  const auto found = by_hash_.find(hash_of(std::string(secret)));
  return found != by_hash_.end() ? found->second : nullptr;
}

std::string Tokens::create(v1::Token& token) {
  check_token(token);
  if (by_name_.contains(token.name())) {
    refuse(v1::ERROR_REASON_ALREADY_EXISTS, "there is a token named {} already", token.name());
  }
  set_time(token.mutable_create_time(), Duration(wall_clock_now()));
  std::string secret = new_secret();
  std::random_device random;
  stored::Token record;
  *record.mutable_token() = token;
  record.set_owner(std::uniform_int_distribution<std::int64_t>(1)(random));
  record.set_secret_sha256(hash_of(secret));
  add(record);
  service_.store_token(token.name(), record.SerializeAsString());
  return secret;
}

void Tokens::revoke(const std::string& name) {
  const auto entry = by_name_.extract(name);
  if (!entry) refuse(v1::ERROR_REASON_NOT_FOUND, "there is no token named '{}'", name);
  by_hash_.erase(entry.mapped().secret_sha256());
  service_.store_token(name, std::nullopt);
  on_revoked_(entry.mapped().owner());
}

}  // namespace poold::rpc
