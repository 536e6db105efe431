#include "model/spec_edit.h"

#include "model/refusal.h"
#include "model/spec_check.h"

namespace poold::model {
namespace {

template <class Map>
void overlay(const Map& changes, Map& map) {
  for (const auto& [key, value] : changes) map[key] = value;
}

// It must cover all that apply_edit() changes.
void swap_editable_fields(v1::TaskSpec& a, v1::TaskSpec& b) {
  using Fields = std::vector<const google::protobuf::FieldDescriptor*>;
  static const Fields kFields = [] {
    Fields fields;
    for (const char* name :
         {"pool", "name", "priority", "key", "not_before", "delay", "timeout", "retries",
          "retry_backoff", "output_limit", "no_retry_on", "labels", "resources", "require"}) {
      fields.push_back(v1::TaskSpec::descriptor()->FindFieldByName(name));
    }
    return fields;
  }();
  v1::TaskSpec::GetReflection()->SwapFields(&a, &b, kFields);
}

}  // namespace

void check_edit(const v1::TaskEdit& edit, const config::Limits& limits) {
  if (edit.ByteSizeLong() > limits.max_spec_bytes) {
    refuse(v1::ERROR_REASON_TOO_LARGE, "the edit is {} bytes, above limits.max_spec_bytes ({})",
           edit.ByteSizeLong(), format_size(limits.max_spec_bytes));
  }
  v1::TaskSpec plainest;
  plainest.mutable_command()->add_argv("true");
  apply_edit(edit, plainest);
  check_spec(plainest, limits);
}

bool changes_spec(const v1::TaskEdit& edit) {
  v1::TaskEdit only_hold;
  if (edit.has_hold()) only_hold.set_hold(edit.hold());
  return edit.ByteSizeLong() > only_hold.ByteSizeLong();
}

void apply_edit(const v1::TaskEdit& edit, v1::TaskSpec& spec) {
  if (edit.has_pool()) spec.set_pool(edit.pool().empty() ? config::kDefaultPool : edit.pool());
  if (edit.has_name()) spec.set_name(edit.name());
  if (edit.has_priority()) spec.set_priority(edit.priority());
  if (edit.has_key()) spec.set_key(edit.key());
  if (changes_time(edit)) {
    spec.clear_not_before();
    spec.clear_delay();
  }
  if (edit.has_not_before()) *spec.mutable_not_before() = edit.not_before();
  if (edit.has_delay()) *spec.mutable_delay() = edit.delay();
  if (edit.has_timeout()) *spec.mutable_timeout() = edit.timeout();
  if (edit.has_retries()) spec.set_retries(edit.retries());
  if (edit.has_retry_backoff()) *spec.mutable_retry_backoff() = edit.retry_backoff();
  if (edit.has_output_limit()) spec.set_output_limit(edit.output_limit());
  if (!edit.no_retry_on().empty()) *spec.mutable_no_retry_on() = edit.no_retry_on();
  for (const std::string& key : edit.remove_labels()) spec.mutable_labels()->erase(key);
  overlay(edit.labels(), *spec.mutable_labels());
  overlay(edit.resources(), *spec.mutable_resources());
  overlay(edit.require(), *spec.mutable_require());
}

std::string editable_fields(const v1::TaskSpec& spec) {
  v1::TaskSpec all = spec;
  v1::TaskSpec editable;
  swap_editable_fields(all, editable);
  return editable.SerializeAsString();
}

void undo_edits(const std::string& fields, v1::TaskSpec& spec) {
  v1::TaskSpec editable;
  editable.ParseFromString(fields);
  swap_editable_fields(spec, editable);
}

}  // namespace poold::model
