// rpc_load ADDRESS WORK COUNT: does the work over gRPC, checks each answer, and prints its figures.

#include <map>

#include "api/grpc_tuning.h"
#include "rpc_latency.h"
#include "rpc_throughput.h"

namespace bench {
namespace {

void run(const std::string& address, const std::string& work, long count) {
  const Channel channel = grpc::CreateChannel(address, grpc::InsecureChannelCredentials());
  require(channel->WaitForConnected(std::chrono::system_clock::now() + std::chrono::seconds(10)),
          "no server");
  using Works = std::map<std::string, void (*)(const Channel&, long)>;
  const Works rated{
      {"bare-stream", &bare_stream}, {"bare-unary", &bare_unary},
      {"stream", &poold_stream},     {"stream-with-ids", &poold_stream_with_request_ids},
      {"unary", &poold_unary},       {"queue", &queue_commands}};
  const Works others{{"requests", &time_requests},
                     {"flood", &flood},
                     {"shutdown-now", &time_shutdown_now},
                     {"cancel-one", &time_one_cancel},
                     {"cancel-all", &time_cancel_of_all},
                     {"probe", &probe},
                     {"starts", &time_starts}};
  if (const auto found = rated.find(work); found != rated.end()) {
    std::printf("%g\n",
                static_cast<double>(count) / seconds_for([&] { found->second(channel, count); }));
  } else {
    require(others.contains(work), "unknown work");
    others.at(work)(channel, count);
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  poold::turn_off_deadlock_detection();
  bench::require(argc == 4, "give ADDRESS WORK COUNT");
  bench::run(argv[1], argv[2], std::strtol(argv[3], nullptr, 10));
}
