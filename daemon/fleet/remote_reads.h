#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "common/cleanup.h"
#include "fleet/reports.h"

namespace poold::fleet {

// The server's requests for output on one node's stream. For the loop's thread.
class RemoteReads : public std::enable_shared_from_this<RemoteReads> {
 public:
  // Gets nothing if the stream ends first.
  using OnAnswer = std::function<void(std::optional<Excerpt>)>;

  // `wake` is called when there are orders to take.
  explicit RemoteReads(std::function<void()> wake) : wake_(std::move(wake)) {}

  // Gives the read its id. Dropping the result withdraws it.
  Cleanup ask(wire::Read read, OnAnswer on_answer);

  // The rest are for the stream.
  void take_orders(wire::Orders& batch);
  void answer(wire::Excerpt& excerpt);
  void close();

 private:
  struct OpenRead {
    wire::Read read;
    OnAnswer on_answer;
  };

  void withdraw(std::uint64_t id);

  const std::function<void()> wake_;
  std::map<std::uint64_t, OpenRead> open_;
  std::uint64_t last_id_ = 0;
  std::uint64_t last_id_sent_ = 0;
  std::vector<std::uint64_t> withdrawn_;
};

// Of the nodes that are connected, by name.
using RemoteReadsByNode = std::map<std::string, std::shared_ptr<RemoteReads>>;

}  // namespace poold::fleet
