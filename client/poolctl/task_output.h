#pragma once

#include "poolctl/session.h"

// Passes a task's bytes on, its stdout to stdout and its stderr to stderr.
namespace poold::ctl {

struct Relayed {
  std::optional<v1::TaskResult> result;  // If the task had ended.
  bool missed_output = false;
};

// Also writes a handler's result. With --json, prints the messages instead.
// `before` is called ahead of the first message, if there is one.
Relayed relay_output(Session& session, const v1::ReadOutputRequest& request,
                     std::function<void()> before = nullptr);

// What the handler returned. Empty if it failed, when the result holds only details for programs.
std::string_view answer_of(const v1::TaskResult& result);

// Leaves standard output to be flushed. It and relay_output() throw OutputError.
void write_chunks(const google::protobuf::RepeatedPtrField<v1::OutputChunk>& chunks);

}  // namespace poold::ctl
