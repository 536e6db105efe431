#pragma once

#include <asio/steady_timer.hpp>
#include <memory>

#include "model/assignment.h"
#include "node/node.h"
#include "output/writer.h"

namespace poold::node {

// What a warm worker prints during one call. It costs nothing until there is some. For the node's
// thread.
class CallLog {
 public:
  std::uint64_t size() const { return writer_ ? writer_->size() : 0; }

  // Throws std::system_error.
  void append(asio::io_context& io, const model::Assignment& call, std::string_view text);
  // Persists it first, since what a reader has seen must survive the server.
  OutputSoFar show();

  void finish(const model::Assignment& call, model::Outcome& outcome);

 private:
  std::shared_ptr<output::Writer> writer_;
  std::unique_ptr<asio::steady_timer> persist_timer_;
};

}  // namespace poold::node
