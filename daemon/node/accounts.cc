#include "node/accounts.h"

#include <fmt/format.h>
#include <grp.h>
#include <pwd.h>

#include <array>
#include <asio/post.hpp>

#include "common/posix.h"
#include "keeper/home.h"

namespace poold::node {
namespace {

constexpr auto kAccountLifetime = std::chrono::seconds(1);

keeper::User user_of(const passwd& entry) {
  std::vector<gid_t> groups(32);
  int count = static_cast<int>(groups.size());
  while (getgrouplist(entry.pw_name, entry.pw_gid, groups.data(), &count) < 0) groups.resize(count);
  keeper::User user;
  user.set_uid(entry.pw_uid);
  user.set_gid(entry.pw_gid);
  user.mutable_groups()->Add(groups.begin(), groups.begin() + count);
  return user;
}

Account look_up(const std::string& name, const std::filesystem::path& state_dir) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> storage{};
  Account account{.name = name};
  if (name.empty()) {
    getpwuid_r(geteuid(), &entry, storage.data(), storage.size(), &found);
    // One that has no entry, as in some containers, goes by its number.
    account.name = found != nullptr ? entry.pw_name : std::to_string(geteuid());
    account.home = environment_or("HOME");
  } else {
    getpwnam_r(name.c_str(), &entry, storage.data(), storage.size(), &found);
    if (found == nullptr) return {.error = "the pool's user " + name + " does not exist"};
    if (entry.pw_uid != geteuid()) account.change = user_of(entry);
    account.home = entry.pw_dir;
  }
  if (!keeper::is_usable_home(account.home, state_dir)) account.home.clear();
  return account;
}

}  // namespace

std::string why_not_account_of(const model::Owner& user, const Account& account) {
  if (geteuid() != 0) return "only a daemon that runs as root can run commands as " + user.name;
  if (!account.error.empty()) return "the user " + user.name + " does not exist on this machine";
  if (account.change && account.change->uid() == user.uid) return {};
  return fmt::format("the user {} has uid {} on this machine, but submitted the task with uid {}",
                     user.name, account.change ? account.change->uid() : 0, user.uid.value_or(0));
}

Accounts::Accounts(asio::io_context& io, std::filesystem::path state_dir)
    : io_(io),
      state_dir_(std::move(state_dir)),
      threads_({.core = 1, .max = 8, .growth = Growth::kThreadsFirst},
               {.name = "accounts", .spin = {}}) {
  threads_.prestart();
}

void Accounts::find(const std::string& name, OnAccount on_account) {
  Entry& entry = entries_[name];
  if (model::Clock::now() < entry.good_until) return on_account(entry.account);
  entry.waiters.push_back(std::move(on_account));
  if (entry.waiters.size() > 1) return;
  threads_.execute([this, name, &entry] {
    asio::post(io_, [&entry, account = look_up(name, state_dir_)] {
      entry.account = account;
      entry.good_until = model::Clock::now() + kAccountLifetime;
      for (const OnAccount& waiter : std::exchange(entry.waiters, {})) waiter(account);
    });
  });
}

}  // namespace poold::node
