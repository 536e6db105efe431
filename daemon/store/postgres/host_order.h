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

  // `options` are the URL's.
  explicit HostOrder(std::map<std::string, std::string> options);

  Lists lists() const;

  // A place in the URL's list, from zero.
  std::size_t first() const;
  // These two do nothing if a later timeline has been seen, so an old primary never goes first.
  void put_first(std::size_t place, std::uint32_t timeline);
  void put_first(const pg_conn* connected, std::uint32_t timeline);

 private:
  // Each has no entry, one for all hosts, or one for each.
  std::vector<std::string> hosts_, addresses_, ports_;

  mutable Mutex mutex_;
  std::size_t first_ ABSL_GUARDED_BY(mutex_) = 0;
  std::uint32_t timeline_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace poold::store::postgres
