#pragma once

#include "model/task_facts.h"
#include "poold/v1/task_service.pb.h"

// The terms by which tasks are indexed and grouped.
namespace poold::service {

enum class Field { kPool, kState, kOwner, kHandler, kReason, kNode, kName, kLabel };

// Stands for one value of one field. It is the field, and 61 bits of a hash that differs from one
// process to the next.
using TermHash = std::uint64_t;

inline constexpr std::size_t kFields = 8;
inline Field field_of(TermHash term) { return static_cast<Field>(term % kFields); }
TermHash term_for(Field field, std::string_view value);
TermHash term_for(v1::TaskState state);
TermHash term_for_label(const std::string& key, const std::string& value);
// For any field but the labels.
TermHash term_of(const model::TaskFacts& task, Field field);

}  // namespace poold::service
