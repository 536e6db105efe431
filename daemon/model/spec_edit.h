#pragma once

#include <string>

#include "config/settings.h"
#include "poold/v1/task.pb.h"

// What a v1::TaskEdit does to a spec.
namespace poold::model {

// Throws a Refusal if no task could take the edit.
void check_edit(const v1::TaskEdit& edit, const config::Limits& limits);

// False for one that only holds or releases.
bool changes_spec(const v1::TaskEdit& edit);
inline bool changes_time(const v1::TaskEdit& edit) {
  return edit.has_not_before() || edit.has_delay();
}
// Applies all of it but the hold.
void apply_edit(const v1::TaskEdit& edit, v1::TaskSpec& spec);

// The fields that an edit can change, serialized, and the way back to them.
std::string editable_fields(const v1::TaskSpec& spec);
void undo_edits(const std::string& fields, v1::TaskSpec& spec);

}  // namespace poold::model
