#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "store/postgres/host_order.h"

namespace poold::store::postgres {

// Where a PostgreSQL database is, and how long to wait for it.
class Database {
 public:
  // `url` is a libpq URL, which may list several hosts. Throws StoreError if it is malformed.
  explicit Database(std::string url,
                    std::chrono::milliseconds time_limit = std::chrono::seconds(10));

  Database with_time_limit(std::chrono::milliseconds time_limit) const;

  // It may hold a password, so messages use name().
  const std::string& url() const { return url_; }
  const std::string& name() const { return name_; }

  // For silence during a call, and for connecting to one host, which is given two seconds at least.
  std::chrono::milliseconds time_limit() const { return time_limit_; }

  // Copies share it.
  HostOrder& hosts() const { return *hosts_; }

 private:
  std::string url_;
  std::string name_;
  std::chrono::milliseconds time_limit_;
  std::shared_ptr<HostOrder> hosts_;
};

}  // namespace poold::store::postgres
