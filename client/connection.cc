#include "client/connection.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <sys/un.h>

#include <cstring>
#include <thread>

#include "api/values.h"
#include "common/locations.h"
#include "common/posix.h"
#include "common/text.h"

namespace poold::client {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// The server allows a ping every five seconds.
constexpr int kPingIntervalMs = 30'000;
constexpr int kPingTimeoutMs = 20'000;
// Where there is another address to try. gRPC would wait 20 seconds for a silent host.
constexpr int kConnectTimeoutMs = 4'000;
constexpr int kQuickPingIntervalMs = 6'000;
constexpr int kQuickPingTimeoutMs = 6'000;
// A standby restarts to take over, so for a moment every server may refuse or drop a connection.
constexpr auto kLongestTakeOver = 5s;

// A socket's path may have commas.
std::vector<std::string> addresses_in(const std::string& list) {
  if (socket_path_of(list)) return {list};
  std::vector<std::string> addresses = absl::StrSplit(list, ',');
  for (std::string& address : addresses) absl::StripAsciiWhitespace(&address);
  return addresses;
}

bool sends_token(const Options& options) {
  return !options.token.empty() &&
         (options.use_token_on_socket || !socket_path_of(options.address));
}

std::shared_ptr<grpc::ChannelCredentials> credentials_for(const Options& options) {
  if (sends_token(options) && std::any_of(options.token.begin(), options.token.end(),
                                          [](unsigned char c) { return std::isgraph(c) == 0; })) {
    throw std::invalid_argument("the token has characters that no token has");
  }
  if (socket_path_of(options.address)) return grpc::InsecureChannelCredentials();
  grpc::SslCredentialsOptions tls;
  tls.pem_root_certs = options.ca_cert_pem;
  if (tls.pem_root_certs.empty() && !options.ca_cert.empty()) {
    tls.pem_root_certs = read_file(options.ca_cert);
    if (tls.pem_root_certs.find("BEGIN CERTIFICATE") == std::string::npos) {
      throw std::invalid_argument(options.ca_cert + " is not a certificate in PEM");
    }
  }
  return grpc::SslCredentials(tls);
}

bool is_lost_connection(const Error& error) {
  return error.details().reason() == v1::ERROR_REASON_UNSPECIFIED &&
         error.code() == grpc::UNAVAILABLE;
}

bool is_from_standby(const Error& error) {
  return error.details().reason() == v1::ERROR_REASON_NOT_LEADER;
}

// While no server can start, the keeper says why in the socket's lock file.
std::string why_no_server(const std::filesystem::path& socket) {
  const std::filesystem::path lock = lock_file_of(socket);
  return is_file_locked(lock) ? as_message(try_read_file(lock).value_or("")) : "";
}

// It looks twice, since a new socket is private for a moment before it is given its mode.
bool is_forbidden(const std::filesystem::path& socket) {
  const auto is_denied = [&] { return access(socket.c_str(), W_OK) != 0 && errno == EACCES; };
  if (!is_denied()) return false;
  std::this_thread::sleep_for(200ms);
  return is_denied();
}

}  // namespace

Connection::Connection(Options options)
    : options_(std::move(options)),
      addresses_(addresses_in(options_.address)),
      credentials_(credentials_for(options_)) {}

std::shared_ptr<grpc::Channel> Connection::channel(std::string& address) {
  const std::lock_guard lock(mutex_);
  address = redirect_.empty() ? addresses_[address_index_] : redirect_;
  if (channel_) return channel_;
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  const auto socket = socket_path_of(options_.address);
  const bool has_choice = has_several_addresses() || !redirect_.empty();
  if (!socket) {
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS,
                     has_choice ? kQuickPingIntervalMs : kPingIntervalMs);
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS,
                     has_choice ? kQuickPingTimeoutMs : kPingTimeoutMs);
    arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  }
  if (has_choice) arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectTimeoutMs);
  return channel_ = grpc::CreateCustomChannel(socket ? target_of(*socket) : "dns:///" + address,
                                              credentials_, arguments);
}

// gRPC reads a path as a URI, splits it at commas and limits its length. So it is given any but a
// plain one through a descriptor.
std::string Connection::target_of(const std::filesystem::path& socket) {
  const std::string& path = socket.native();
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '/' || c == '.' || c == '_' || c == '-';
  };
  if (std::all_of(path.begin(), path.end(), is_plain) && !path.starts_with("//") &&
      path.size() < sizeof(sockaddr_un::sun_path)) {
    return "unix:" + path;
  }
  socket_file_ = Fd(open(path.c_str(), O_PATH | O_CLOEXEC));
  return "unix:/proc/self/fd/" + std::to_string(socket_file_.get());
}

Error Connection::error_of(const grpc::Status& status, const grpc::ClientContext& context,
                           const std::string& address) const {
  v1::Error details;
  grpc::StatusCode code = status.error_code();
  const auto& trailers = context.GetServerTrailingMetadata();
  if (const auto found = trailers.find(kErrorKey); found != trailers.end()) {
    details.ParseFromArray(found->second.data(), static_cast<int>(found->second.size()));
  } else if (code == grpc::UNAVAILABLE || code == grpc::CANCELLED || code == grpc::UNKNOWN ||
             code == grpc::INTERNAL) {
    code = grpc::UNAVAILABLE;  // A connection that breaks can show as any of these.
    details.set_message("cannot reach the daemon at " + address + ": " +
                        why_unreachable(status.error_message()));
  } else {
    details.set_message(status.error_message());
  }
  return {code, std::move(details)};
}

std::optional<Error> Connection::attempt(const Body& body, Client::Deadline deadline,
                                         bool& was_connected) {
  std::string address;
  Try current{channel(address)};
  if (deadline)
    current.context.set_deadline(std::chrono::system_clock::now() + (*deadline - Clock::now()));
  if (sends_token(options_)) {
    current.context.AddMetadata("authorization", "Bearer " + options_.token);
  }
  const Clock::time_point start = Clock::now();
  const grpc::Status status = body(current);
  // A long wait may break before its first answer, and still have been connected. Over TCP, the TLS
  // handshake shows that. On a Unix socket, having lasted does: with no server the socket refuses
  // at once, and with a suspended one the channel ends up failed.
  const bool has_lasted = Clock::now() - start > 1s &&
                          current.channel->GetState(false) != GRPC_CHANNEL_TRANSIENT_FAILURE;
  const auto tls = current.context.auth_context();
  was_connected =
      status.ok() || current.has_progressed ||
      (socket_path_of(options_.address) ? has_lasted : tls && tls->IsPeerAuthenticated());
  if (was_connected) has_connected_ = true;
  if (status.ok()) return std::nullopt;

  Error error = error_of(status, current.context, address);
  if (is_from_standby(error)) {
    has_connected_ = true;
    was_connected = false;  // Not to a server that is of any use.
  }
  if (error.code() == grpc::UNAVAILABLE) {
    // A new channel connects at once, where this one would back off.
    const std::lock_guard lock(mutex_);
    if (channel_ == current.channel) {
      channel_.reset();
      if (!was_connected) choose_next_address(error.details().leader());
    }
  }
  return error;
}

void Connection::choose_next_address(const std::string& leader) {
  if (!std::exchange(redirect_, {}).empty()) return;
  address_index_ = (address_index_ + 1) % addresses_.size();
  // A caller on a Unix socket has no token or certificate for another machine, so is not
  // redirected.
  if (!socket_path_of(options_.address) && std::ranges::count(addresses_, leader) == 0) {
    redirect_ = leader;
  }
}

// Until a server that leads answers. If none does, the error tells of them all.
std::optional<Error> Connection::attempt_each(const Body& body, Client::Deadline deadline,
                                              bool& was_connected) {
  v1::Error failures;
  for (std::size_t tried = 0; tried < addresses_.size(); ++tried) {
    std::optional<Error> error = attempt(body, deadline, was_connected);
    if (!error || was_connected) return error;
    if (is_from_standby(*error)) {
      failures.set_reason(v1::ERROR_REASON_NOT_LEADER);
      failures.set_leader(error->details().leader());
    } else if (!is_lost_connection(*error)) {
      return error;
    }
    failures.mutable_message()->append(tried == 0 ? "" : "; ").append(error->what());
  }
  return Error(grpc::UNAVAILABLE, std::move(failures));
}

bool Connection::try_each(const Body& body) {
  bool was_connected = false;
  return !attempt_each(body, {}, was_connected);
}

void Connection::with_retries(const Body& body, Client::Deadline deadline) {
  const Clock::time_point start = Clock::now();
  std::optional<Clock::time_point> give_up;
  for (auto pause = 5ms;; pause = std::min(pause * 2, 100ms)) {
    bool was_connected = false;
    const std::optional<Error> error = attempt_each(body, deadline, was_connected);
    if (!error) return;
    if (!give_up || was_connected) give_up = Clock::now() + options_.reconnect_for;
    const bool may_be_taking_over = has_several_addresses() && is_lost_connection(*error) &&
                                    Clock::now() - start < kLongestTakeOver;
    if (!(may_be_taking_over || may_come_back(*error)) || Clock::now() > *give_up) {
      throw Error(*error);
    }
    std::this_thread::sleep_for(pause);
  }
}

void Connection::once(const Body& body) {
  bool was_connected = false;
  if (const std::optional<Error> error = attempt(body, {}, was_connected)) throw Error(*error);
}

bool Connection::may_come_back(const Error& error) const {
  if (error.details().reason() == v1::ERROR_REASON_RESTARTING) return true;
  if (error.details().reason() == v1::ERROR_REASON_STOPPING) return has_several_addresses();
  if (is_from_standby(error)) {
    return !socket_path_of(options_.address) || error.details().leader().empty();
  }
  if (!is_lost_connection(error)) return false;
  const auto socket = socket_path_of(options_.address);
  if (socket && !has_connected_ && (is_forbidden(*socket) || !why_no_server(*socket).empty()))
    return false;
  return socket ? is_file_locked(lock_file_of(*socket)) : has_connected_.load();
}

std::string Connection::why_unreachable(const std::string& transport_says) const {
  std::string why = transport_says;
  if (const auto socket = socket_path_of(options_.address)) {
    why =
        access(socket->c_str(), R_OK | W_OK) != 0 ? std::strerror(errno) : "nothing answers there";
    if (const std::string failure = why_no_server(*socket); !failure.empty()) why = failure;
  }
  return why;
}

}  // namespace poold::client
