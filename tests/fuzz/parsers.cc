// Feeds one input to each parser of the core, and checks what it promises.

#include "parsers.h"

#include "api/pool_options.h"
#include "api/resources.h"
#include "api/values.h"
#include "common/files.h"
#include "common/text.h"
#include "common/units.h"
#include "config/address.h"
#include "config/command_line.h"
#include "config/node_options.h"
#include "connect/wire.h"
#include "cron/timetable.h"
#include "keeper/channel.h"
#include "launcher/slurm.h"
#include "model/filter.h"
#include "model/refusal.h"
#include "node/worker_protocol.h"
#include "output/frames.h"
#include "poold/v1/task_service.pb.h"

namespace poold {
namespace {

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
  // Page tokens and Connect-Timeout-Ms are read with this.
  unless_refused<std::invalid_argument>(
      [&] { require(input.ends_with(std::to_string(parse_number(input)))); });
  const std::string shown = printable(input);
  require(is_utf8(shown) && is_utf8(as_message(input)));
  require(std::none_of(shown.begin(), shown.end(), [](unsigned char c) { return c < ' '; }));
}

void parse_amounts(std::string_view input) {
  for (const char* resource : {kMemory, kGpus}) {
    unless_refused<std::invalid_argument>(
        [&] { require(checked_amount(resource, parse_amount(resource, input)) >= 0); });
  }
  unless_refused<std::invalid_argument>([&] { checked_amount(std::string(input), 1); });
}

void parse_cron(std::string_view input) {
  constexpr cron::Seconds kBeforeClockChange = 1'806'195'000;  // 2027-03-28 00:50 UTC.
  unless_refused<std::invalid_argument>([&] {
    const auto tick = cron::Timetable(input, "Europe/Berlin").tick_after(kBeforeClockChange);
    require(!tick || (*tick > kBeforeClockChange && *tick % 60 == 0));
  });
}

// Such as --join and --node-label.
void parse_node_options(std::string_view input) {
  config::Settings settings;
  for (const config::NodeOption& option : config::node_options()) {
    unless_refused<std::invalid_argument>([&] { option.set(settings, {std::string(input)}); });
  }
  for (const std::string& address : settings.join.addresses) {
    require(config::parse_tcp_address(address).port != 0 && printable(address) == address);
  }
}

void parse_pool_options(std::string_view input) {
  for (const PoolOption& option : pool_options()) {
    v1::PoolConfig config;
    unless_refused<std::invalid_argument>([&] { option.set(config, input); });
    require(is_valid(config.key_rate().period()) && is_valid(config.keep_alive()));
  }
}

// Any other exception would reach the user without the file's name and line.
void parse_configuration(std::string_view input) {
  const config::CommandLine command_line{.file = "/nonexistent/poold.toml"};
  unless_refused<std::invalid_argument>(
      [&] { require(command_line.load(std::string(input)).state_dir.is_absolute()); });
}

// Of --put and --get.
void parse_path(std::string_view input) {
  unless_refused<std::invalid_argument>([&] {
    const std::string path = inner_path(input);
    require(!path.starts_with('/') && ("/" + path + "/").find("/../") == std::string::npos);
    require(inner_path(path) == path);
  });
}

void parse_slurm_listing(std::string_view input) {
  unless_refused<std::runtime_error>([&] {
    for (const auto& job : launcher::slurm::parse_listing(std::string(input))) {
      require(job.time_left.value_or(Duration::zero()) >= Duration::zero());
      require(is_utf8(job.state) && is_utf8(job.reason));
    }
  });
}

void parse_filter(std::string_view input) {
  v1::TaskFilter filter;
  if (!filter.ParseFromString(std::string(input))) return;
  unless_refused<model::Refusal>([&] {
    const model::Filter checked(filter, model::Caller::local_admin());
    require((!filter.has_since() || model::since_of(filter) >= 0) && model::until_of(filter) >= 0);
  });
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
  poold::parse_amounts(input);
  poold::parse_cron(input);
  poold::parse_node_options(input);
  poold::parse_pool_options(input);
  poold::parse_configuration(input);
  poold::parse_path(input);
  poold::parse_slurm_listing(input);
  poold::parse_filter(input);
  poold::parse_connect(input);
  poold::require(poold::parse_protocols(input, 1) == poold::parse_protocols(input, size + 1));
  poold::output::for_each_frame(
      input, [&](auto, std::string_view part) { poold::require(part.end() <= input.end()); });
  return 0;
}
