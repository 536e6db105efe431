#pragma once

#include <optional>
#include <string>

#include "client/client.h"
#include "poolctl/contexts.h"
#include "poolctl/syntax.h"

namespace poold::ctl {

// The global options that say which daemon to call, and as whom.
class Destination {
 public:
  void declare(Syntax& syntax);

  // Flags come first, then variables, then the context in use, and then this machine's daemon.
  client::Options resolve() const;
  // What the flags alone say. Throws std::invalid_argument unless they have an address.
  Context as_context() const;

 private:
  void apply_context(client::Options& options) const;

  std::optional<std::string> address_;
  std::optional<std::string> ca_cert_;
  std::optional<std::string> token_;
  std::optional<std::string> context_;
};

}  // namespace poold::ctl
