#include "store/sqlite_store.h"

#include "store/reader.h"
#include "store/schema.h"
#include "store/sqlite_copy.h"
#include "store/writer.h"

namespace poold::store {
namespace {

class SqliteStore final : public Store {
 public:
  explicit SqliteStore(const std::filesystem::path& file)
      : writer_(file, summary_), reader_(file) {}

  CommitResult commit(const Changes& changes) override { return writer_.commit(changes); }
  std::vector<Expired> expired(const Bounds& bounds,
                               const std::function<bool(TaskId)>& is_in_use) override {
    return writer_.expired(bounds, is_in_use);
  }
  void erase(std::span<const Expired> tasks) override { writer_.erase(tasks); }
  bool shrink() override { return writer_.shrink(); }
  std::unique_ptr<Copy> begin_copy(const std::filesystem::path& folder) override {
    return begin_copy_of(writer_.connection(), folder);
  }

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

 private:
  Summary summary_;
  Writer writer_;
  Reader reader_;
};

}  // namespace

std::unique_ptr<Store> open_sqlite(const std::filesystem::path& state_dir) {
  return std::make_unique<SqliteStore>(prepare_database(state_dir, migrations()));
}

}  // namespace poold::store
