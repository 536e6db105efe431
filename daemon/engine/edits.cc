#include "engine/edits.h"

#include "engine/dependencies.h"
#include "engine/lanes.h"
#include "engine/lifecycle.h"
#include "engine/pools.h"
#include "model/refusal.h"
#include "model/spec_check.h"
#include "model/spec_edit.h"

namespace poold::engine {
namespace {

using model::refuse;

// To unpack, check and pack a spec takes as long as to deal with several tasks otherwise.
int work_to_revise(const model::Spec& spec, const v1::TaskEdit& edit) {
  return static_cast<int>(8 + (spec.size() - spec.data().size() + edit.ByteSizeLong()) / 64);
}

// The edit of one task.
class Editor {
 public:
  Editor(State& state, Task& task, const v1::TaskEdit& edit)
      : state_(state), task_(task), edit_(edit), pool_(task.pool()), priority_(task.priority) {}

  bool run(const RightsCheck& check_rights) {
    const bool changes_spec = model::changes_spec(edit_);
    if (!changes_spec && is_to_be_held() == task_.progress().is_held) return false;
    // To hold a task needs no right of its owner's.
    if (changes_spec || !is_to_be_held()) {
      state_.work_left -= work_to_revise(task_.spec(), edit_);
      v1::TaskSpec message;
      task_.spec().unpack(message, /*with_data=*/false);
      if (changes_spec) {
        revise(message, check_rights);
      } else {
        check_rights(task_.spec().owner(), message);
      }
    }
    check_waiting_limit();
    apply();
    return true;
  }

 private:
  const config::Limits& limits() const { return state_.settings->limits; }
  const model::Spec& spec() const { return *revision_->spec; }
  bool moves() const { return pool_ != task_.pool(); }
  bool is_to_be_held() const { return edit_.has_hold() ? edit_.hold() : task_.progress().is_held; }
  // What is left of the delay that the edit sets. Zero or less if it sets none.
  Duration delay() const {
    return std::max(to_duration(edit_.delay()),
                    since_epoch(edit_.not_before()) - Duration(state_.wall_now));
  }
  bool is_to_wait() const {
    return task_.state == v1::TASK_STATE_WAITING || moves() || is_to_be_held() ||
           delay() > Duration::zero();
  }

  // Makes the new spec, and checks it as its admission would.
  void revise(v1::TaskSpec& message, const RightsCheck& check_rights) {
    const auto& earlier = task_.progress().revision;
    std::string before = earlier ? earlier->spec_before_edits : model::editable_fields(message);
    model::apply_edit(edit_, message);
    model::check_spec(message, limits());
    check_rights(task_.spec().owner(), message);
    if (message.pool() != pool_->name) pool_ = &find_pool(state_, message.pool());
    priority_ = message.priority();
    revision_ = std::make_shared<model::Revision>(model::Revision{
        std::move(before), task_.spec().with(message), task_.durable ? state_.journal.next() : 0});
    const Lane& lane = lane_for(state_, *pool_, spec());
    if (moves()) check_move(lane);
    if (&lane != task_.lane) check_lane(lane);
    if (!spec().key().empty() && (moves() || spec().key() != task_.spec().key())) check_key();
    if (spec().size() > task_.spec().size() &&
        state_.unfinished_bytes + spec().size() - task_.spec().size() >
            limits().max_unfinished_bytes) {
      refuse_at_limit("limits.max_unfinished_bytes", format_size(limits().max_unfinished_bytes));
    }
  }

  void check_move(const Lane& lane) const {
    if (pool_->state != v1::POOL_STATE_RUNNING) {
      refuse(v1::ERROR_REASON_SHUT_DOWN, "pool {} is shut down", pool_->name);
    }
    if (pool_->config().durable() != task_.durable) {
      refuse(v1::ERROR_REASON_INVALID_REQUEST, "it is{} durable, and pool {} is{}",
             task_.durable ? "" : " not", pool_->name, task_.durable ? " not" : "");
    }
    const std::uint64_t quota = pool_->config().owner_quota();
    if (quota > 0 && lane.share->unfinished >= quota) {
      refuse_at_limit("the owner_quota of pool " + pool_->name, quota);
    }
  }

  void check_lane(const Lane& lane) const {
    if (lane.refusal) throw model::Refusal(*lane.refusal);
    if (spec().shared()->shape && lane.unfinished == 0 &&
        state_.shape_count >= limits().max_shapes) {
      refuse_at_limit("limits.max_shapes", limits().max_shapes);
    }
  }

  void check_key() const {
    const auto found = pool_->keys.find(spec().key());
    if (found == pool_->keys.end()) {
      if (state_.key_count >= limits().max_keys)
        refuse_at_limit("limits.max_keys", limits().max_keys);
      return;
    }
    const Key& key = *found->second;
    const std::uint32_t most = pool_->config().key_queue();
    if (most > 0 && key.unfinished - key.running >= most) {
      refuse_at_limit("the key_queue of pool " + pool_->name, most);
    }
  }

  void check_waiting_limit() const {
    const bool adds_one = is_to_wait() && (moves() || task_.state != v1::TASK_STATE_WAITING);
    if (adds_one && pool_->tasks_in[v1::TASK_STATE_WAITING] >= limits().max_waiting_tasks) {
      refuse_at_limit("limits.max_waiting_tasks", limits().max_waiting_tasks);
    }
  }

  [[noreturn]] static void refuse_at_limit(std::string_view setting, const auto& value) {
    refuse(v1::ERROR_REASON_AT_LIMIT, "{} ({}) is reached", setting, value);
  }

  void apply() {
    const bool waits = is_to_wait();
    state_.journal.take_room(Bulk::kCancels, task_);
    note_task_change(state_, task_);  // For the pool that it may leave.
    leave_pool(state_, task_);
    if (revision_) task_.mutable_progress().revision = revision_;
    task_.priority = priority_;
    if (waits) task_.state = v1::TASK_STATE_WAITING;
    join_pool(state_, *pool_, task_);
    waits ? update_obstacles() : pool_->scheduler.queue().put_back(task_);
    state_.journal.note(task_);
    state_.touch(*pool_);
  }

  void update_obstacles() {
    Progress& progress = task_.mutable_progress();
    Links& links = task_.links();
    ++links.obstacles;  // Until all are counted.
    links.obstacles -= progress.is_held;
    if (model::changes_time(edit_)) {
      links.obstacles -= links.deadline != Time();
      cancel_timer(state_, task_);
      if (delay() > Duration::zero()) {
        ++links.obstacles;
        set_timer(state_, task_, state_.now + delay());
        progress.due_time = state_.wall_now + delay().count();
      }
      const bool has_delay = links.deadline != Time();
      progress.reason = reason_to_wait(has_delay, links.obstacles > 1U + has_delay);
    }
    if (links.deadline == Time()) progress.due_time = 0;
    progress.is_held = is_to_be_held();
    links.obstacles += progress.is_held;
    clear_obstacle(state_, task_);
  }

  State& state_;
  Task& task_;
  const v1::TaskEdit& edit_;
  // As they are to be. The revision is null if the spec stays.
  Pool* pool_;
  std::int32_t priority_;
  std::shared_ptr<const model::Revision> revision_;
};

}  // namespace

bool edit_task(State& state, Task& task, const v1::TaskEdit& edit,
               const RightsCheck& check_rights) {
  return Editor(state, task, edit).run(check_rights);
}

}  // namespace poold::engine
