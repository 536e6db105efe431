#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "client.h"

namespace poold::client {

// Streams any number of tasks through a pool, waiting for room, in bounded memory and across
// restarts of the server. One thread adds while another runs.
class Batch {
 public:
  struct Options {
    bool wait_for_results = true;
    bool keep_order = false;      // Items are done in the order in which they were added.
    std::size_t window = 10'000;  // The most items that are added and not yet done.
  };

  struct Item {
    std::string note;      // As given to add().
    std::uint64_t id = 0;  // Zero if it was refused.
    std::optional<v1::Error> error;
    v1::TaskResult result;
    std::uint64_t index = 0;  // How many were added before it.
  };

  Batch(Client& client, Options options);
  ~Batch();

  // Blocks while the window is full. False, and nothing is added, after close(). The spec gets a
  // request id if it has none. Throws Error if the daemon is too old for it.
  bool add(v1::TaskSpec spec, std::string note = {});
  // Likewise, but the item may be held back until flush() or close(), so that many go in one
  // message.
  bool add_buffered(v1::TaskSpec spec, std::string note = {});
  void flush();
  // There will be no more items. Thread-safe, as is abandon().
  void close();
  // Makes run() return soon. Tasks that were accepted carry on.
  void abandon();

  // Before run(): `visit` gets each result as it comes, even if the item is done only in its turn.
  void on_result(std::function<void(const Item&)> visit);
  // Returns when the batch is closed and each item is done. Throws Error.
  void run(const std::function<void(const Item&)>& on_accepted,
           const std::function<void(const Item&)>& on_done);
  // `on_caught_up` is called before each wait for the daemon, which is the time to flush output.
  void run(const std::function<void(const Item&)>& on_accepted,
           const std::function<void(const Item&)>& on_done,
           const std::function<void()>& on_caught_up);

 private:
  class State;
  const std::unique_ptr<State> state_;
};

}  // namespace poold::client
