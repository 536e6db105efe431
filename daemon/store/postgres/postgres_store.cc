#include "store/postgres/postgres_store.h"

#include "store/postgres/archive.h"
#include "store/postgres/reader.h"
#include "store/postgres/writer.h"

namespace poold::store::postgres {
namespace {

class PostgresStore final : public Store {
 public:
  PostgresStore(const Database& database, Epoch epoch)
      : writer_(database, epoch, summary_),
        connections_(database, epoch.timeline),
        output_(connections_, epoch) {}

  CommitResult commit(const Changes& changes) override { return writer_.commit(changes); }
  std::vector<Expired> expired(const Bounds& bounds,
                               const std::function<bool(TaskId)>& is_in_use) override {
    return writer_.expired(bounds, is_in_use);
  }
  void erase(std::span<const Expired> tasks) override { writer_.erase(tasks); }
  bool shrink() override { return false; }  // That is autovacuum's job.

  std::optional<TaskRow> task(TaskId id) override { return reader_.task(id); }
  std::vector<std::optional<TaskRow>> tasks(std::span<const TaskId> ids) override {
    return reader_.tasks(ids);
  }
  std::vector<TaskRow> unfinished(TaskId after) override { return reader_.unfinished(after); }
  TaskId task_for_request(std::uint64_t owner, const std::string& request_id) override {
    return may_have_request(owner, request_id) ? reader_.task_for_request(owner, request_id) : 0;
  }
  TaskId latest_retry_of(TaskId id) override { return reader_.latest_retry_of(id); }
  std::vector<TaskId> cancelled_by(TaskId id) override { return reader_.cancelled_by(id); }
  std::vector<TaskId> candidates(const v1::TaskFilter& filter, Range range) override {
    return reader_.candidates(filter, range);
  }
  std::map<std::string, std::string> records(RecordKind kind) override {
    return reader_.records(kind);
  }
  TaskId next_id() override { return reader_.next_id(); }

  bool may_have_request(std::uint64_t owner, std::string_view request_id) const override {
    return summary_.may_have_request(owner, request_id);
  }
  StateCounts ended_counts(const std::string& pool) const override {
    return summary_.ended_counts(pool);
  }
  output::Archive* archive() override { return &output_; }

 private:
  Summary summary_;
  Writer writer_;
  ConnectionPool connections_;
  Reader reader_{connections_};
  OutputTable output_;
};

}  // namespace

std::unique_ptr<Store> open_store(const Database& database, Epoch epoch) {
  return std::make_unique<PostgresStore>(database, epoch);
}

}  // namespace poold::store::postgres
