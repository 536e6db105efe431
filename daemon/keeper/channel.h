#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "common/posix.h"
#include "keeper/protocol.pb.h"

// The framing of protocol.proto, for both ends.
namespace poold::keeper {

inline constexpr std::uint32_t kProtocolVersion = 1;
inline constexpr int kChannelFd = 3;
// The server's exit status when it wants to be replaced.
inline constexpr int kRestartStatus = 75;
// Set in the server's environment, so that it can tell that descriptor 3 is the channel.
inline constexpr const char* kKeeperPidVariable = "POOLD_KEEPER_PID";

// A Key that can index a map.
struct ProcessId {
  std::uint64_t task = 0;
  std::uint64_t attempt = 0;

  static ProcessId of(const Key& key) { return {key.task(), key.attempt()}; }
  void copy_to(Key* key) const {
    key->set_task(task);
    key->set_attempt(attempt);
  }
  bool is_worker() const { return task == 0; }
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 mistakes the generated comparison with 0.
  auto operator<=>(const ProcessId&) const = default;
};

std::string encode(const google::protobuf::MessageLite& message);

// Blocks until all is sent. False if the other end has gone.
bool send_with_descriptors(int socket, std::string_view bytes, std::span<const int> descriptors);

// Turns what arrives on a socket into messages. Not thread-safe.
class Inbox {
 public:
  // Reads once, blocking if the socket does. False if the other end has gone.
  bool receive(int socket);
  void feed(std::string_view bytes);

  // False until a whole message has arrived. Throws std::runtime_error on nonsense.
  bool next(google::protobuf::MessageLite& message);

  // The oldest group of descriptors not yet taken. Short if this process had no room for them.
  std::vector<Fd> take_descriptors();

 private:
  std::string buffer_;
  std::size_t consumed_ = 0;
  std::deque<std::vector<Fd>> descriptors_;
};

}  // namespace poold::keeper
