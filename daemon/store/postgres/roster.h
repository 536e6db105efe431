#pragma once

#include <map>

#include "store/postgres/connection.h"
#include "store/rows.h"

namespace poold::store::postgres {

// One server's entry among the live servers of a database. The entry is its connection, which holds
// advisory locks, so it needs no table and works whatever the schema's format.
//
// For one thread. Every call blocks, reconnects if need be, and may throw StoreError.
class Roster {
 public:
  struct Company {
    std::int64_t others = 0;
    std::int64_t older = 0;  // Those of them that cannot read this server's format.
    bool has_namesake = false;
  };

  // `format` is the newest that this server reads. The database drops the entry of a server that
  // has made no call for `longest_silence`.
  Roster(Database database, std::string name, std::int64_t format,
         std::chrono::milliseconds longest_silence);

  Company attend();
  void leave() { connection_.reset(); }

  std::uint32_t timeline() { return connection().timeline(); }
  // Whether the store has an older format, and a server may still be using that.
  bool must_wait_to_migrate();
  // For a server that does not lead, and so has no Store.
  std::map<std::string, std::string> records(RecordKind kind);

 private:
  Connection& connection();

  const Database database_;
  const std::string name_;
  const std::int64_t format_;
  const std::chrono::milliseconds longest_silence_;
  std::optional<Connection> connection_;
  bool has_name_ = false;  // The connection holds the name's lock.
};

}  // namespace poold::store::postgres
