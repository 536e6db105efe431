#include "service/index_terms.h"

#include <absl/hash/hash.h>

#include "common/text.h"

namespace poold::service {
namespace {

// as_message() leaves anything shorter as it is, so there is no need to copy that.
constexpr std::size_t kLongReason = 256;

TermHash term_from(Field field, const auto& value) {
  const std::uint64_t hash = absl::HashOf(field, value);
  return hash - hash % kFields + static_cast<int>(field);
}

}  // namespace

TermHash term_for(Field field, std::string_view value) {
  // A group's value is cut short, and stands for every reason that begins so.
  if (field != Field::kReason || value.size() < kLongReason)
    return term_from(field, absl::string_view(value.data(), value.size()));
  return term_from(field, as_message(value));
}

TermHash term_for_label(const std::string& key, const std::string& value) {
  return term_from(Field::kLabel, std::tie(key, value));
}

TermHash term_for(v1::TaskState state) { return term_from(Field::kState, state); }

TermHash term_of(const model::TaskFacts& task, Field field) {
  const model::Spec& spec = *task.spec;
  switch (field) {
    case Field::kPool: return term_for(field, spec.pool());
    case Field::kState: return term_for(task.state);
    case Field::kOwner: return term_for(field, spec.owner().name);
    case Field::kHandler:
      return term_for(field, spec.is_call() ? std::string_view(spec.handler()) : "");
    case Field::kReason: return term_for(field, task.reason);
    case Field::kNode: return term_for(field, task.node);
    default: return term_for(field, spec.name());
  }
}

}  // namespace poold::service
