#include "poolctl/task_output.h"

#include "common/posix.h"
#include "common/units.h"

namespace poold::ctl {

Relayed relay_output(Session& session, const v1::ReadOutputRequest& request) {
  Relayed relayed;
  std::uint32_t attempt = request.attempt();
  session.daemon().read_output(request, [&](const v1::ReadOutputResponse& response) {
    relayed.missed_output |= response.missing_bytes() > 0;
    if (response.has_result()) relayed.result = response.result();
    if (session.json) {
      print_json(response);
      std::fflush(stdout);
      return;
    }
    if (const auto earlier = std::exchange(attempt, response.attempt());
        earlier != 0 && earlier != attempt) {
      warn("task {}, attempt {}", request.id(), attempt);
    }
    if (response.missing_bytes() > 0) {
      warn("{} bytes of output ({}) are missing here: they were dropped, as by the output limit",
           response.missing_bytes(), format_size(response.missing_bytes()));
    }
    write_chunks(response.chunks());
    write_all(STDOUT_FILENO, response.result().result(), "cannot write the result");
  });
  return relayed;
}

void write_chunks(const google::protobuf::RepeatedPtrField<v1::OutputChunk>& chunks) {
  for (const v1::OutputChunk& chunk : chunks) {
    write_all(chunk.stream() == v1::OUTPUT_STREAM_STDERR ? STDERR_FILENO : STDOUT_FILENO,
              chunk.data(), "cannot write the output");
  }
}

}  // namespace poold::ctl
