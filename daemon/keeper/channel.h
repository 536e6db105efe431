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

inline constexpr std::uint32_t kProtocolVersion = 3;
// A server may meet an older keeper. These are the versions that first had each feature.
inline constexpr std::uint32_t kVersionWithLinger = 2;  // And with umasks and fallback servers.
inline constexpr std::uint32_t kVersionWithFiles = 3;
inline constexpr std::uint32_t kVersionWithLocalUsers = 3;
inline constexpr std::uint32_t kVersionWithLeases = 3;

inline constexpr int kChannelFd = 3;
// Version 2. A pipe on which a server that is about to fail says why.
inline constexpr int kFailureFd = 4;
// The server's exit status when it wants to be replaced.
inline constexpr int kRestartStatus = 75;
// Set in the server's environment, so that it can tell that descriptor 3 is the channel.
inline constexpr const char* kKeeperPidVariable = "POOLD_KEEPER_PID";
// Version 2. The path that the keeper was started by, with its links unresolved.
inline constexpr const char* kKeeperPathVariable = "POOLD_KEEPER_PATH";
// Version 2. The state folder in use, once a server has been ready.
inline constexpr const char* kStateDirVariable = "POOLD_KEEPER_STATE_DIR";
// Version 2. Each holds why an earlier server failed. The first says that this server is the last
// binary that worked, and the second tells it to use the last settings that did.
inline constexpr const char* kOldServerVariable = "POOLD_KEEPER_OLD_SERVER";
inline constexpr const char* kOldSettingsVariable = "POOLD_KEEPER_OLD_SETTINGS";

inline constexpr std::string_view kHowToRenewKeeper =
    "a restart of the server keeps the keeper, so stop the daemon and start it, as with "
    "'systemctl restart poold'";

// The server that belongs to the keeper now found at this path, which may lead through links.
std::filesystem::path server_beside(const std::filesystem::path& keeper);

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

// As send(2). The descriptors travel with the first byte.
ssize_t send_some(int socket, std::string_view bytes, std::span<const Fd> descriptors);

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
