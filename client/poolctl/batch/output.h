#pragma once

#include <span>

#include "poolctl/batch/items.h"
#include "poolctl/session.h"

// Prints what a batch's task has left. Functions throw OutputError and client::Error.
namespace poold::ctl {

// Its output, and then a handler's result.
void print_output(Session& session, const v1::TaskResult& result);
// The same, with the tag and a tab before each line.
void print_tagged_output(Session& session, const v1::TaskResult& result, const std::string& tag);
// The result as JSON, with `item`, and for a sweep `parameters`.
void print_result_json(const v1::TaskResult& result, const BatchItem& item,
                       std::span<const std::string> names);

// The last line with any text: of the answer or standard output if the task succeeded, and
// otherwise of standard error. If that has none, of the other stream.
std::string last_line_of(Session& session, const v1::TaskResult& result);

}  // namespace poold::ctl
