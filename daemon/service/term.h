#pragma once

#include <cstdint>
#include <string>

#include "common/units.h"

namespace poold::service {

// A server's time as the leader of a store that it shares with others. Thread-safe.
class Term {
 public:
  struct Facts {
    std::uint64_t store_id = 0;
    std::uint32_t timeline = 0;
    std::uint64_t number = 0;
    // The token with which the other servers join as nodes.
    std::string servers_secret;
    // The database is a promoted standby whose primary did not wait for it.
    bool may_have_lost_commits = false;
  };

  virtual ~Term() = default;

  virtual const Facts& facts() const = 0;
  // Returns only while the leader's lease runs, and so no other server can be leading.
  virtual void confirm() const = 0;
  // Ends the process at once. Its keeper starts another, which stands by.
  [[noreturn]] virtual void end(const std::string& why) const = 0;
};

}  // namespace poold::service
