// Feeds one input to every parser that the project wrote, and checks what each promises.

#include "parsers.h"

#include <cstdlib>

#include "common/text.h"
#include "common/units.h"
#include "connect/wire.h"
#include "keeper/channel.h"
#include "model/refusal.h"
#include "node/worker_protocol.h"
#include "output/frames.h"
#include "poold/v1/task_service.pb.h"

namespace poold {
namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

template <class Refusal>
void unless_refused(auto parse) {
  try {
    parse();
  } catch (const Refusal&) {
  }
}

void parse_values(std::string_view input) {
  unless_refused<std::invalid_argument>([&] {
    const Duration duration = parse_duration(input);
    require(duration >= Duration::zero() && duration <= kLongestDuration);
    require(parse_duration(format_duration(duration)) >= duration / 2);
  });
  unless_refused<std::invalid_argument>([&] {
    const std::uint64_t size = parse_size(input);
    require(size <= std::uint64_t{1} << 62);
    require(parse_size(format_size(size)) >= size / 2);
  });
  // Page tokens are read with this.
  unless_refused<std::invalid_argument>(
      [&] { require(input.ends_with(std::to_string(parse_number(input)))); });
  const std::string shown = printable(input);
  require(is_utf8(shown) && is_utf8(as_message(input)));
  require(std::none_of(shown.begin(), shown.end(), [](unsigned char c) { return c < ' '; }));
}

void parse_connect(std::string_view input) {
  require(connect::open_envelope(connect::in_envelope(connect::Flags::kMessage, input)) == input);
  unless_refused<model::Refusal>([&] {
    require(connect::in_envelope(connect::Flags::kMessage, connect::open_envelope(input)) == input);
  });
  unless_refused<model::Refusal>([&] {
    constexpr int kMostValues = 20;
    v1::CancelTasksRequest cancel;
    cancel.ParseFromString(connect::binary_from_json(*cancel.GetDescriptor(), input, kMostValues));
    require(cancel.ids_size() <= kMostValues);
  });
  unless_refused<model::Refusal>(
      [&] { connect::binary_from_json(*v1::SubmitTaskRequest::descriptor(), input, SIZE_MAX); });
}

// However the bytes are split, the same messages come out.
std::string parse_protocols(std::string_view input, std::size_t step) {
  std::string seen;
  unless_refused<node::WorkerProtocolError>([&] {
    std::string received;
    for (std::size_t at = 0; at < input.size(); at += step) {
      received += input.substr(at, step);
      std::string_view rest = received;
      while (const auto frame = node::take_frame(rest, node::kNewestWorkerProtocol, 100)) {
        seen += frame->body + "|";
        if (frame->kind == node::WorkerFrame::kProgress) {
          seen += node::decode_progress(frame->body).message();
        } else {
          seen += node::decode_answer(*frame, {}).reason;
        }
      }
      received = std::string(rest);
    }
  });
  unless_refused<std::runtime_error>([&] {
    keeper::Inbox inbox;
    for (std::size_t at = 0; at < input.size(); at += step) {
      inbox.feed(input.substr(at, step));
      for (keeper::ToKeeper message; inbox.next(message);) seen += keeper::encode(message);
    }
  });
  return seen;
}

}  // namespace
}  // namespace poold

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const google::protobuf::LogSilencer quiet;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  poold::parse_values(input);
  poold::parse_connect(input);
  poold::require(poold::parse_protocols(input, 1) == poold::parse_protocols(input, size + 1));
  poold::output::for_each_frame(
      input, [&](auto, std::string_view part) { poold::require(part.end() <= input.end()); });
  return 0;
}
