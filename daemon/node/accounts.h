#pragma once

#include <asio/io_context.hpp>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>

#include "keeper/protocol.pb.h"
#include "model/progress.h"
#include "pool/thread_pool.h"

namespace poold::node {

// Whom a process runs as.
struct Account {
  std::string name;
  std::optional<keeper::User> change;  // Absent for the daemon's own user.
  std::string home;                    // Empty if it is of no use.
  std::string error;                   // If there is no such user.
};

// Why a local user's command must not run under this account, which has their name. Empty if it
// may.
std::string why_not_account_of(const model::Owner& user, const Account& account);

// Looks accounts up. The user database and a home folder can be slow, so it asks on other threads,
// and keeps each answer for a moment. For the node's thread.
class Accounts {
 public:
  using OnAccount = std::function<void(const Account&)>;

  Accounts(asio::io_context& io, std::filesystem::path state_dir);

  // An empty name means the daemon's own user. Calls back in order, at once if it can.
  void find(const std::string& name, OnAccount on_account);

 private:
  struct Entry {
    Account account;
    model::Time good_until;
    std::vector<OnAccount> waiters;
  };

  asio::io_context& io_;
  const std::filesystem::path state_dir_;
  std::map<std::string, Entry> entries_;
  ThreadPool threads_;
};

}  // namespace poold::node
