#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "common/mutex.h"

struct pg_conn;

namespace poold::store::postgres {

// The order in which a URL's hosts are tried: from the one that was last the primary. Otherwise
// every connection would wait for each silent host that is listed before it. Thread-safe.
class HostOrder {
 public:
  // Values for libpq's options of these names. An empty one leaves the URL's as it is.
  struct Lists {
    std::string host, hostaddr, port;
  };

  struct Server {
    std::size_t place = 0;  // In the URL's list.
    std::string address;    // Which of that host's addresses. It may be empty.
  };

  // `options` are the URL's.
  explicit HostOrder(std::map<std::string, std::string> options);

  // It blocks to look up the first host's name, and lists each address as a host of its own. Once
  // one address has answered as a standby, libpq would skip the others of that name.
  Lists lists() const;

  Server first() const;
  // These two do nothing if a later timeline has been seen, so an old primary never goes first.
  void put_first(Server server, std::uint32_t timeline);
  void put_first(const pg_conn* connected, std::uint32_t timeline);

 private:
  // Each has no entry, one for all hosts, or one for each.
  std::vector<std::string> hosts_, addresses_, ports_;

  mutable Mutex mutex_;
  Server first_ ABSL_GUARDED_BY(mutex_);
  std::uint32_t timeline_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace poold::store::postgres
