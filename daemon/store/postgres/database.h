#pragma once

#include <chrono>
#include <string>

namespace poold::store::postgres {

// Where a PostgreSQL database is, and how long to wait for it.
class Database {
 public:
  // `url` is a libpq URL, which may list several hosts. Throws StoreError if it is malformed.
  explicit Database(std::string url,
                    std::chrono::milliseconds time_limit = std::chrono::seconds(10));

  // It may hold a password, so messages use name().
  const std::string& url() const { return url_; }
  const std::string& name() const { return name_; }

  // For one round trip, and for connecting to one host, which is given two seconds at least.
  std::chrono::milliseconds time_limit() const { return time_limit_; }

 private:
  std::string url_;
  std::string name_;
  std::chrono::milliseconds time_limit_;
};

}  // namespace poold::store::postgres
