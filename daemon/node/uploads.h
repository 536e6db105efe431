#pragma once

#include <asio/io_context.hpp>
#include <functional>

#include "model/assignment.h"
#include "output/segments.h"
#include "pool/thread_pool.h"

namespace poold::node {

// Copies the output files of this machine's attempts into the archive. The files stay until their
// task is pruned, as readers who began while it ran may still be at them.
class Uploads {
 public:
  Uploads(asio::io_context& io, std::filesystem::path state_dir, output::Archive& archive);

  // For any thread. Blocks, and throws std::runtime_error.
  void upload(model::AttemptId id, const model::Outcome& outcome);

  // Tries for as long as it takes, and then calls `done`. Both are for the node's thread.
  void upload_then(model::AttemptId id, model::Outcome outcome, std::function<void()> done);

 private:
  struct Upload;

  void try_in_background(const std::shared_ptr<Upload>& upload);
  void try_later(const std::shared_ptr<Upload>& upload, const std::string& failure);

  asio::io_context& io_;
  const std::filesystem::path state_dir_;
  output::Archive& archive_;
  ThreadPool threads_;
};

}  // namespace poold::node
