#include "service/edits.h"

#include "engine/pools.h"
#include "engine/sweeps.h"
#include "model/refusal.h"
#include "model/spec_edit.h"
#include "service/driver.h"

namespace poold::service {

void Edits::check(const Caller& caller, const v1::TaskEdit& edit) {
  model::check_edit(
      edit, driver_.read([](const engine::State& state) { return state.settings->limits; }));
  if (!edit.has_pool()) return;
  const std::string pool = edit.pool().empty() ? config::kDefaultPool : edit.pool();
  caller.require_pool(pool);
  driver_.inspect([&](engine::State& state) { engine::find_pool(state, pool); });
}

SweepPtr Edits::begin(const Caller& caller, const v1::EditTasksRequest& request,
                      TokensByOwner tokens, std::function<void()> wake) {
  const v1::TaskEdit& edit = request.edit();
  if (!edit.has_hold() && !model::changes_spec(edit)) {
    model::refuse(v1::ERROR_REASON_INVALID_REQUEST, "the edit changes nothing");
  }
  check(caller, edit);
  SweepPtr sweep =
      tasks_.select_own(caller, request.ids(), request.has_filter() ? &request.filter() : nullptr);
  sweep->wake = std::move(wake);
  sweep->editing = std::make_unique<engine::Editing>(engine::Editing{edit});
  driver_.change([&](engine::State& state) {
    sweep->editing->check_rights = rights_check_for(edit, std::move(tokens), state.settings);
    engine::begin_sweep(state, sweep);
  });
  return sweep;
}

v1::EditTasksResponse Edits::response_of(engine::Sweep& sweep) {
  v1::EditTasksResponse response;
  const std::vector<TaskId> ids = take_ids(sweep);
  response.mutable_edited_task_ids()->Add(ids.begin(), ids.end());
  response.set_refused_count(sweep.editing->refused_count);
  for (const auto& [id, error] : sweep.editing->refusals) {
    v1::RefusedEdit& refused = *response.add_refused();
    refused.set_id(id);
    *refused.mutable_error() = error;
  }
  return response;
}

}  // namespace poold::service
