#pragma once

#include <map>
#include <string>

#include "engine/world.h"

namespace poold::testing {

// Remembers, through crashes, what clients were told and what really ran, and throws
// std::logic_error when the engine goes back on either. A job is known by its spec's data, since a
// refused task has no id.
class Witness {
 public:
  struct Job {
    bool is_idempotent = false;
    std::uint32_t retries = 0;
    std::vector<model::TaskId> after;
    std::vector<model::TaskId> after_end;
    bool is_held =
        false;  // From its submission or a stored hold, until anybody asks to release it.

    model::TaskId id = 0;  // Once it is acknowledged.
    bool is_durable = false;
    bool is_refused = false;
    bool is_cancelled = false;  // Before it started, and its canceller was told that is stored.
    std::uint32_t runs = 0;
    v1::TaskState end = v1::TASK_STATE_UNSPECIFIED;  // As reported.
  };

  // The data of every task of a schedule. These are told apart by their ids.
  static constexpr const char* kScheduled = "scheduled";

  static std::string name_of(const model::Spec& spec);

  void submitted(const std::string& name, const Job& job) { jobs_.try_emplace(name, job); }
  void answered(World& world, const std::string& name, const engine::Receipt& receipt);
  void began(World& world, const model::Assignment& assignment);
  void ended(World& world, const engine::Snapshot& task);
  void cancelled(World& world, model::TaskId id);
  // For a task that no other edit is changing: its editor has been told that the edit is stored.
  void edited(World& world, model::TaskId id, const v1::TaskEdit& edit);
  void may_be_released(const engine::Task& task);

  // Once the store is failing, ends are reported before they are stored, and a crash may undo them.
  void forget_unstored_ends(World& world);
  // When all has been left to finish.
  void check_all_have_ended(World& world) const;

  // Of acknowledged durable tasks.
  const std::vector<model::TaskId>& ids() const { return ids_; }
  std::size_t runs() const { return runs_; }

 private:
  Job& job_of(model::TaskId id, const model::Spec& spec);
  void check_rate(World& world, const model::Assignment& assignment);

  // By pool and key.
  std::map<std::pair<std::string, std::string>, std::vector<model::WallTime>> starts_;
  std::map<std::string, Job, std::less<>> jobs_;
  std::vector<model::TaskId> ids_;
  std::set<model::TaskId> all_ids_;
  // By name. The job may not know its id, if only another submitter of its unique text was told.
  std::map<std::string, model::TaskId> unstored_ends_;
  std::size_t runs_ = 0;
};

}  // namespace poold::testing
