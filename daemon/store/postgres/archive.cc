#include "store/postgres/archive.h"

#include "output/frames.h"

namespace poold::store::postgres {
namespace {

class StoredSegments final : public output::Segments {
  using Loan = ConnectionPool::Loan;

 public:
  StoredSegments(ConnectionPool& connections, Epoch epoch, std::uint64_t task,
                 std::uint32_t attempt)
      : connections_(connections), epoch_(epoch), task_(task), attempt_(attempt) {}

  std::set<std::uint64_t> starts() const override {
    std::set<std::uint64_t> offsets;
    for (const Row row : query("SELECT start FROM output WHERE task = $1 AND attempt = $2")) {
      offsets.insert(row.integer(0));
    }
    return offsets;
  }

  std::string frames(std::uint64_t start) const override {
    const Rows rows =
        query("SELECT frames FROM output WHERE task = $1 AND attempt = $2 AND start = $3", start);
    return rows.empty() ? std::string() : std::string(rows.front().bytes(0));
  }

  Extent resume(const std::string& source) override {
    source_ = source;
    const Rows extent = query(
        "WITH others AS (DELETE FROM output WHERE task = $1 AND attempt = $2 AND source <> $3 "
        "AND EXISTS (SELECT FROM lease WHERE timeline = $4 AND term = $5)) "
        "SELECT max(start + size), sum(size), count(*) FROM output "
        "WHERE task = $1 AND attempt = $2 AND source = $3",
        source, epoch_.timeline, epoch_.term);
    const auto column = [&](int index) -> std::uint64_t { return extent.front().integer(index); };
    return {column(0), column(1), column(2)};
  }

  void add(std::uint64_t start, std::string_view frames) override {
    const Statement insert = statement_to_add({task_, attempt_, start, source_, frames}, epoch_);
    if (Loan(connections_)->run({&insert, 1}).empty()) {
      throw StoreError(connections_.database().name() + kIsTakenOver);
    }
  }

  std::uint64_t finish() override {
    return query("SELECT sum(length(frames)) FROM output WHERE task = $1 AND attempt = $2")
        .front()
        .integer(0);
  }

 private:
  // The first two parameters are the task and the attempt.
  template <class... Values>
  Rows query(const char* sql, const Values&... values) const {
    return Loan(connections_)->query(sql, task_, attempt_, values...);
  }

  ConnectionPool& connections_;
  const Epoch epoch_;
  const std::uint64_t task_;
  const std::uint32_t attempt_;
  std::string source_;
};

}  // namespace

std::shared_ptr<output::Segments> OutputTable::segments_of(std::uint64_t task,
                                                           std::uint32_t attempt) {
  return std::make_shared<StoredSegments>(connections_, epoch_, task, attempt);
}

// The lease is read and not locked, so that no renewal waits for output. A segment that slips past
// a takeover does no harm: it counts only once a commit, which is fenced, ends its attempt.
Statement statement_to_add(const Segment& segment, Epoch epoch) {
  std::uint64_t size = 0;
  output::for_each_frame(segment.frames,
                         [&](output::Stream, std::string_view data) { size += data.size(); });
  return Statement(
      "INSERT INTO output SELECT $1, $2, $3, $4, $5, $6 FROM lease "
      "WHERE timeline = $7 AND term = $8 ON CONFLICT (task, attempt, start) DO UPDATE "
      "SET size = excluded.size, source = excluded.source, frames = excluded.frames "
      "RETURNING start",
      segment.task, segment.attempt, segment.start, size, segment.source, segment.frames,
      epoch.timeline, epoch.term);
}

}  // namespace poold::store::postgres
