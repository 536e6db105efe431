#pragma once

#include <functional>
#include <map>
#include <string>

namespace poold::ctl {

// The name of the way back to this machine's daemon. It is never saved.
inline constexpr const char* kLocalContext = "local";

// How to reach one daemon.
struct Context {
  std::string address;
  std::string certificate;  // In PEM. Empty trusts the system's authorities.
  std::string token;
};

// The user's saved contexts. Functions throw std::runtime_error, or client::Error for a name that
// is not there. No message quotes the file, as it holds tokens.
struct Contexts {
  static Contexts load();
  // Loads, changes and saves them, while no other poolctl does.
  static void edit(const std::function<void(Contexts&)>& change);

  const Context& at(const std::string& name) const;

  std::string current = kLocalContext;
  std::map<std::string, Context> saved;
};

}  // namespace poold::ctl
