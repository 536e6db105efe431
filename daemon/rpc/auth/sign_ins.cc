#include "rpc/auth/sign_ins.h"

#include <spdlog/spdlog.h>

#include "api/values.h"
#include "common/posix.h"
#include "model/refusal.h"
#include "rpc/auth/tokens.h"

namespace poold::rpc {
namespace {

constexpr std::string_view kSignInPrefix = "poold_console_";
constexpr Duration kLifeOfCode = std::chrono::minutes(1);
constexpr Duration kLifeOfSignIn = std::chrono::hours(24);
// One caller may have this many codes, and as many sign-ins.
constexpr std::size_t kMostOfOneCaller = 32;
constexpr std::size_t kMostOfAllCallers = 4096;

std::filesystem::path file_in(const std::filesystem::path& state_dir) {
  return state_dir / "sign-ins";
}

Duration life_left(const stored::SignIn& record) {
  return since_epoch(record.expire_time()) - Duration(wall_clock_now());
}

// The hash of the owner's oldest, if that has to go for another to come.
std::optional<std::string> in_the_way(const std::map<std::string, stored::SignIn>& records,
                                      std::uint64_t owner) {
  const stored::SignIn* oldest = nullptr;
  std::size_t count = 0;
  for (const auto& [hash, record] : records) {
    if (record.owner() != owner) continue;
    ++count;
    if (oldest == nullptr || since_epoch(record.expire_time()) < since_epoch(oldest->expire_time()))
      oldest = &record;
  }
  if (count < kMostOfOneCaller && records.size() < kMostOfAllCallers) return std::nullopt;
  if (oldest != nullptr) return oldest->secret_sha256();
  model::refuse(v1::ERROR_REASON_AT_LIMIT, "the console has {} sign-ins, which is the most",
                kMostOfAllCallers);
}

}  // namespace

bool is_of_sign_in(std::string_view secret) { return secret.starts_with(kSignInPrefix); }

void forget_sign_ins(const std::filesystem::path& state_dir) { unlink(file_in(state_dir).c_str()); }

SignIns::SignIns(const std::filesystem::path& state_dir, std::uint64_t keeper_id,
                 std::string address, Loop& loop, Timers& timers, OnEnded on_ended)
    : file_(file_in(state_dir)),
      keeper_id_(keeper_id),
      address_(std::move(address)),
      loop_(loop),
      timers_(timers),
      on_ended_(std::move(on_ended)) {
  const std::optional<std::string> bytes = try_read_file(file_);
  if (!bytes) return;
  stored::SignInFile saved;
  if (!saved.ParseFromString(*bytes) || saved.keeper_id() != keeper_id_ ||
      saved.address() != address_) {
    unlink(file_.c_str());
    return;
  }
  for (const stored::SignIn& record : saved.sign_ins()) sign_ins_[record.secret_sha256()] = record;
  loop_.post([this] { review(); });
}

std::string SignIns::make_code(const model::Caller& caller, const std::string& address) {
  address_ = address;
  std::erase_if(codes_, [](const auto& code) { return life_left(code.second) <= Duration(); });
  if (const auto oldest = in_the_way(codes_, caller.owner)) codes_.erase(*oldest);
  std::string code = new_secret(/*prefix=*/"");
  stored::SignIn record;
  record.set_secret_sha256(hash_of_secret(code));
  set_time(record.mutable_expire_time(), Duration(wall_clock_now()) + kLifeOfCode);
  record.set_owner(caller.owner);
  record.set_name(caller.token.name());
  if (caller.uid) record.set_uid(*caller.uid);
  codes_[record.secret_sha256()] = record;
  return code;
}

std::string SignIns::sign_in(const std::string& code) {
  auto entry = codes_.extract(hash_of_secret(code));
  if (!entry || life_left(entry.mapped()) <= Duration()) {
    model::refuse(v1::ERROR_REASON_BAD_TOKEN,
                  "the code has been used or has expired; run 'poolctl console' again");
  }
  stored::SignIn& record = entry.mapped();
  if (const auto oldest = in_the_way(sign_ins_, record.owner()))
    end(*oldest, "newer sign-ins have taken the place of this one");
  std::string secret = new_secret(kSignInPrefix);
  record.set_secret_sha256(hash_of_secret(secret));
  set_time(record.mutable_expire_time(), Duration(wall_clock_now()) + kLifeOfSignIn);
  sign_ins_[record.secret_sha256()] = record;
  review();
  return secret;
}

const stored::SignIn& SignIns::find(const std::string& hash) const {
  const auto found = sign_ins_.find(hash);
  if (found != sign_ins_.end() && life_left(found->second) > Duration()) return found->second;
  model::refuse(v1::ERROR_REASON_BAD_TOKEN, "the sign-in has ended; run 'poolctl console' again");
}

void SignIns::end(const std::string& hash, const std::string& why) {
  if (sign_ins_.erase(hash) > 0) on_ended_(hash, why);
}

void SignIns::review() {
  Duration soonest = kLongestTimeBetweenReviews;
  std::vector<std::string> expired;
  for (const auto& [hash, record] : sign_ins_) {
    const Duration left = life_left(record);
    left > Duration() ? void(soonest = std::min(soonest, left)) : expired.push_back(hash);
  }
  for (const std::string& hash : expired) end(hash, "the sign-in has expired");
  next_review_ = sign_ins_.empty()
                     ? Cleanup()
                     : timers_.after(soonest, [this] { loop_.post([this] { review(); }); });
}

std::function<void()> SignIns::saver() {
  stored::SignInFile all;
  all.set_keeper_id(keeper_id_);
  all.set_address(address_);
  for (const auto& [hash, record] : sign_ins_) *all.add_sign_ins() = record;
  return [this, version = ++version_, bytes = all.SerializeAsString()] {
    const MutexLock lock(file_mutex_);
    if (version < saved_version_) return;
    saved_version_ = version;
    try {
      replace_file(file_, bytes);
    } catch (const std::system_error& error) {
      // Sign-ins must work on a full disk. The old file goes, as it could revive an ended one.
      unlink(file_.c_str());
      spdlog::warn("sign-ins will not outlast a restart: {}", error.what());
    }
  };
}

}  // namespace poold::rpc
