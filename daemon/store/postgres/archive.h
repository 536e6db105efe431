#pragma once

#include "output/segments.h"
#include "store/postgres/connection_pool.h"
#include "store/postgres/epoch.h"

namespace poold::store::postgres {

// Output in the table `output`, a row for each segment. Each is written in a transaction of its
// own, beside the commits, and only while the epoch lasts.
class OutputTable final : public output::Archive {
 public:
  OutputTable(ConnectionPool& connections, Epoch epoch)
      : connections_(connections), epoch_(epoch) {}

  std::shared_ptr<output::Segments> segments_of(std::uint64_t task, std::uint32_t attempt) override;

 private:
  ConnectionPool& connections_;
  const Epoch epoch_;
};

// One row of the table.
struct Segment {
  std::uint64_t task;
  std::uint32_t attempt;
  std::uint64_t start;
  std::string_view source;
  std::string_view frames;
};

// It returns a row if the lease is of this epoch, and otherwise stores nothing.
Statement statement_to_add(const Segment& segment, Epoch epoch);

}  // namespace poold::store::postgres
