#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "common/mutex.h"
#include "model/caller.h"
#include "rpc/auth/sign_ins.pb.h"
#include "rpc/loop.h"
#include "rpc/timers.h"

namespace poold::rpc {

inline constexpr std::string_view kSignInMethod = "/poold.v1.ConsoleService/SignIn";

// Whether it has the form of a secret that SignIn gives.
bool is_of_sign_in(std::string_view secret);
// Leaves none for the next server.
void forget_sign_ins(const std::filesystem::path& state_dir);

// The console's one-time codes, and the expiring tokens that they buy. Only hashes are kept. For
// the loop's thread. What fails throws a Refusal.
//
// A page sends its token to whoever has the port. So sign-ins pass to the next server only if that
// has the same keeper and has got the same port, and never go into the store.
class SignIns {
 public:
  using OnEnded = std::function<void(const std::string& hash, const std::string& why)>;

  // `address` is where HTTP is served now, or empty.
  SignIns(const std::filesystem::path& state_dir, std::uint64_t keeper_id, std::string address,
          Loop& loop, Timers& timers, OnEnded on_ended);

  std::string make_code(const model::Caller& caller, const std::string& address);
  // Uses the code up, and returns the secret.
  std::string sign_in(const std::string& code);
  // These take the hash of a secret.
  const stored::SignIn& find(const std::string& hash) const;
  void end(const std::string& hash, const std::string& why);

  // Returns a blocking function that saves the sign-ins as they are now, unless a later one ran.
  std::function<void()> saver();

 private:
  using ByHash = std::map<std::string, stored::SignIn>;

  // Ends those that have expired. After each sign-in, and when one is due to expire.
  void review();

  const std::filesystem::path file_;
  const std::uint64_t keeper_id_;
  std::string address_;
  Loop& loop_;
  Timers& timers_;
  const OnEnded on_ended_;
  ByHash codes_;
  ByHash sign_ins_;
  Cleanup next_review_;
  std::uint64_t version_ = 0;

  Mutex file_mutex_;
  std::uint64_t saved_version_ ABSL_GUARDED_BY(file_mutex_) = 0;
};

}  // namespace poold::rpc
