#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/security/credentials.h>

#include <atomic>
#include <functional>
#include <mutex>

#include "client/client.h"
#include "common/posix.h"

namespace poold::client {

// A channel to the daemon, and the rule for when a failed call is tried again. Thread-safe.
class Connection {
 public:
  // One try. It calls progressed() whenever the server has answered something.
  struct Try {
    void progressed() { has_progressed = true; }

    std::shared_ptr<grpc::Channel> channel;
    grpc::ClientContext context;
    bool has_progressed = false;
  };
  using Body = std::function<grpc::Status(Try&)>;

  explicit Connection(Options options);

  // Runs `body` until it succeeds, or throws Error once the server is not about to be back.
  void with_retries(const Body& body, Client::Deadline deadline = {});
  // Tries each address once, and returns whether `body` has succeeded.
  bool try_each(const Body& body);
  bool has_several_addresses() const { return addresses_.size() > 1; }
  // For a request that must not be sent twice.
  void once(const Body& body);

  // Whether the daemon has proved to be of a later release than 1.0.
  std::atomic<bool> is_known_to_be_newer{false};

 private:
  std::optional<Error> attempt_each(const Body& body, Client::Deadline deadline,
                                    bool& was_connected);
  std::optional<Error> attempt(const Body& body, Client::Deadline deadline, bool& was_connected);
  // For a call that has failed: the daemon's own error if it sent one, or else the transport's.
  Error error_of(const grpc::Status& status, const grpc::ClientContext& context,
                 const std::string& address) const;
  // After the present address has failed. `leader` is what it has said, if anything.
  void choose_next_address(const std::string& leader);
  // With the address that it leads to.
  std::shared_ptr<grpc::Channel> channel(std::string& address);
  std::string target_of(const std::filesystem::path& socket);
  bool may_come_back(const Error& error) const;
  std::string why_unreachable(const std::string& transport_says) const;

  const Options options_;
  const std::vector<std::string> addresses_;
  const std::shared_ptr<grpc::ChannelCredentials> credentials_;
  std::atomic<bool> has_connected_{false};
  std::mutex mutex_;
  // Guarded by mutex_.
  std::shared_ptr<grpc::Channel> channel_;
  std::size_t address_index_ = 0;
  std::string redirect_;  // A leader that a standby has named, and that is not among the addresses.
  Fd socket_file_;
};

}  // namespace poold::client
