#include "poolctl/task_output.h"

#include "common/units.h"
#include "poolctl/format.h"
#include "poolctl/print.h"
#include "poolctl/streams.h"

namespace poold::ctl {
namespace {

// A reader that a task outruns meets gap after gap. The first is reported in place, and the rest
// together.
class GapNotices {
 public:
  void add(std::uint64_t bytes) {
    if (bytes == 0) return;
    if (std::exchange(has_noticed_, true)) {
      ++later_gaps_;
      later_bytes_ += bytes;
      return;
    }
    warn("{} bytes of output ({}) are missing here: they were dropped, as by the output limit",
         bytes, format_size(bytes));
  }

  void conclude() const {
    if (later_gaps_ == 0) return;
    warn("another {} bytes ({}) were missing further on, in {}", later_bytes_,
         format_size(later_bytes_), count_of(later_gaps_, "place"));
  }

 private:
  bool has_noticed_ = false;
  std::uint64_t later_gaps_ = 0;
  std::uint64_t later_bytes_ = 0;
};

}  // namespace

Relayed relay_output(Session& session, const v1::ReadOutputRequest& request,
                     std::function<void()> before) {
  Relayed relayed;
  GapNotices gaps;
  std::uint32_t attempt = request.attempt();
  session.daemon().read_output(request, [&](const v1::ReadOutputResponse& response) {
    if (before) std::exchange(before, nullptr)();
    relayed.missed_output |= response.missing_bytes() > 0;
    if (response.has_result()) relayed.result = response.result();
    if (session.json) {
      print_json(response);
      return flush_output();
    }
    if (const auto earlier = std::exchange(attempt, response.attempt());
        earlier != 0 && earlier != attempt) {
      warn("task {}, attempt {}", request.id(), attempt);
    }
    gaps.add(response.missing_bytes());
    write_chunks(response.chunks());
    write_output(answer_of(response.result()));
    flush_output();
  });
  gaps.conclude();
  return relayed;
}

std::string_view answer_of(const v1::TaskResult& result) {
  return result.state() == v1::TASK_STATE_SUCCEEDED ? std::string_view(result.result()) : "";
}

void write_chunks(const google::protobuf::RepeatedPtrField<v1::OutputChunk>& chunks) {
  for (const v1::OutputChunk& chunk : chunks) {
    (chunk.stream() == v1::OUTPUT_STREAM_STDERR ? write_error_output : write_output)(chunk.data());
  }
}

}  // namespace poold::ctl
