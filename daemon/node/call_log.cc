#include "node/call_log.h"

#include "node/launch.h"

namespace poold::node {
namespace {

// A call that has printed and is still running after this long has its output written to disk.
constexpr auto kPersistDelay = std::chrono::milliseconds(10);

}  // namespace

void CallLog::append(asio::io_context& io, const model::Assignment& call, std::string_view text) {
  if (text.empty()) return;
  if (!writer_) {
    writer_ = std::make_shared<output::Writer>(output_folder(call),
                                               call.pool->output_limit_for(*call.spec));
    persist_timer_ = std::make_unique<asio::steady_timer>(io, kPersistDelay);
    persist_timer_->async_wait([weak = std::weak_ptr(writer_)](const asio::error_code&) {
      if (const auto writer = weak.lock()) writer->persist();
    });
  }
  writer_->append(output::Stream::kStderr, text);
}

OutputSoFar CallLog::show() {
  if (!writer_) return {};
  writer_->persist();
  return {writer_->size(), writer_->small_log()};
}

void CallLog::finish(const model::Assignment& call, model::Outcome& outcome) {
  if (!writer_) return;
  writer_->finish();
  note_output(call, writer_->size(), writer_->small_log(), outcome);
  writer_.reset();
}

}  // namespace poold::node
