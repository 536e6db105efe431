#include "node/uploads.h"

#include <spdlog/spdlog.h>

#include <asio/post.hpp>
#include <asio/steady_timer.hpp>

#include "output/frames.h"

namespace poold::node {
namespace {

// So that a little output does not wait behind a lot.
constexpr int kMostUploadsAtOnce = 4;
constexpr auto kPauseAfterFailedUpload = std::chrono::seconds(1);

}  // namespace

struct Uploads::Upload {
  model::AttemptId id;
  model::Outcome outcome;
  std::function<void()> done;
  asio::steady_timer pause;
  bool has_failed = false;
};

Uploads::Uploads(asio::io_context& io, std::filesystem::path state_dir, output::Archive& archive)
    : io_(io),
      state_dir_(std::move(state_dir)),
      archive_(archive),
      threads_({.core = 1, .max = kMostUploadsAtOnce, .growth = Growth::kThreadsFirst},
               {.name = "upload", .spin = {}}) {
  threads_.prestart();
}

void Uploads::upload(model::AttemptId id, const model::Outcome& outcome) {
  // An attempt whose start was never stored can run again under the same id.
  output::copy_log(*output::segments_in(output::folder_of(state_dir_, id.task, id.number)),
                   *archive_.segments_of(id.task, id.number),
                   fmt::format("{} {}", outcome.output_size, outcome.run_time.count()));
}

void Uploads::upload_then(model::AttemptId id, model::Outcome outcome, std::function<void()> done) {
  try_in_background(std::make_shared<Upload>(
      Upload{id, std::move(outcome), std::move(done), asio::steady_timer(io_)}));
}

void Uploads::try_in_background(const std::shared_ptr<Upload>& upload) {
  threads_.execute([this, upload] {
    try {
      this->upload(upload->id, upload->outcome);
      asio::post(io_, std::move(upload->done));
    } catch (const std::runtime_error& error) {
      asio::post(
          io_, [this, upload, failure = std::string(error.what())] { try_later(upload, failure); });
    }
  });
}

void Uploads::try_later(const std::shared_ptr<Upload>& upload, const std::string& failure) {
  if (!std::exchange(upload->has_failed, true)) {
    spdlog::error("the end of task {} waits, as its output cannot be stored: {}", upload->id.task,
                  failure);
  }
  upload->pause.expires_after(kPauseAfterFailedUpload);
  upload->pause.async_wait([this, upload](const asio::error_code&) { try_in_background(upload); });
}

}  // namespace poold::node
