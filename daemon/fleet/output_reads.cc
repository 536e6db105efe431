#include "fleet/output_reads.h"

namespace poold::fleet {
namespace {

// This bounds the memory that any number of readers can take, and how long an end waits for them.
constexpr std::size_t kMostUnsentAnswers = 4;

// Blocks.
void read_excerpt(const wire::Read& read, const output::Log& log, wire::Excerpt& answer) try {
  answer.set_read_id(read.id());
  answer.set_size(log.size);
  if (read.has_tail_lines())
    return answer.set_start(output::offset_of_tail(log, read.tail_lines()));
  const output::Excerpt excerpt = output::read(log, read.offset());
  answer.set_start(read.offset() + excerpt.missing);
  for (const output::Chunk& chunk : excerpt.chunks) {
    output::append_frame(*answer.mutable_frames(), chunk.stream, chunk.data);
  }
} catch (const std::system_error& error) {
  answer.set_failure(error.what());
}

}  // namespace

OutputReads::OutputReads(Executor& executor, node::Node& node, std::filesystem::path state_dir,
                         std::function<void()> wake)
    : executor_(executor), node_(node), state_dir_(std::move(state_dir)), wake_(std::move(wake)) {}

void OutputReads::add(const wire::Read& read, const std::optional<node::OutputSoFar>& whole) {
  const RequestPtr& request = open_[read.id()] = std::make_shared<Request>(Request{read});
  whole ? offer(request, *whole) : peek(request);
}

void OutputReads::cancel(std::uint64_t read_id) { open_.erase(read_id); }

void OutputReads::on_end(model::AttemptId id, const node::OutputSoFar& whole) {
  for (const auto& [read_id, request] : open_) {
    if (id_of(request->read.attempt()) != id) continue;
    request->peek = {};
    offer(request, whole);
  }
}

void OutputReads::clear() {
  open_.clear();
  due_.clear();
  answers_.clear();
}

bool OutputReads::take_answer(wire::Reports& batch) {
  if (answers_.empty()) return false;
  batch.add_reports()->mutable_excerpt()->Swap(&answers_.front());
  answers_.pop_front();
  read_some();
  return true;
}

void OutputReads::peek(const RequestPtr& request) {
  const wire::Read& read = request->read;
  const auto on_output = [this, weak = std::weak_ptr(request)](const node::OutputSoFar& output) {
    executor_.post([this, weak, output] {
      const RequestPtr asked = weak.lock();
      if (!asked || !asked->peek) return;
      offer(asked, output);
      if (!asked->output) peek(asked);  // The node may answer early.
    });
  };
  request->peek = node_.peek(id_of(read.attempt()),
                             read.waits() ? std::optional(read.offset()) : std::nullopt, on_output);
}

// A read that waits for more of an attempt that has ended stays open until the server cancels it.
void OutputReads::offer(const RequestPtr& request, const node::OutputSoFar& output) {
  if (request->output || (request->read.waits() && output.size <= request->read.offset())) return;
  request->output = output;
  due_.push_back(request);
  read_some();
}

void OutputReads::read_some() {
  for (; !due_.empty() && being_read_ + answers_.size() < kMostUnsentAnswers; due_.pop_front()) {
    const RequestPtr request = due_.front().lock();
    if (!request) continue;
    ++being_read_;
    const wire::Read& read = request->read;
    const output::Log log{
        output::folder_of(state_dir_, read.attempt().task(), read.attempt().number()),
        request->output->size, request->output->small_log};
    const auto answer = std::make_shared<wire::Excerpt>();
    executor_.offload([read, log, answer] { read_excerpt(read, log, *answer); },
                      [this, weak = due_.front(), answer] {
                        --being_read_;
                        if (weak.expired()) return read_some();
                        open_.erase(answer->read_id());
                        answers_.push_back(std::move(*answer));
                        wake_();
                      });
  }
}

}  // namespace poold::fleet
