#include "engine/wait_queues.h"

namespace poold::engine {
namespace {

void send_back(State& state, Pool& pool, std::list<SubmissionPtr> submissions) {
  for (SubmissionPtr& submission : submissions) {
    submission->waits_at = nullptr;
    pool.wait_queue_bytes -= submission->bytes;
    state.unfinished_submissions.push_back(std::move(submission));
  }
}

}  // namespace

void wait_at(State& state, Pool& pool, Serial gate, const SubmissionPtr& submission) {
  if (submission->waits_at == &pool && submission->gate == gate) return;
  stop_waiting(state, *submission);
  submission->waits_at = &pool;
  submission->gate = gate;
  pool.wait_queue_bytes += submission->bytes;
  std::list<SubmissionPtr>& queue = gate == kNoGate ? pool.wait_queue : pool.gates[gate];
  submission->place = queue.insert(queue.end(), submission);
  state.touch(pool);
}

void stop_waiting(State& state, Submission& submission) {
  Pool* pool = std::exchange(submission.waits_at, nullptr);
  if (pool == nullptr) return;
  pool->wait_queue_bytes -= submission.bytes;
  state.touch(*pool);
  (submission.gate == kNoGate ? pool->wait_queue : pool->gates[submission.gate])
      .erase(submission.place);
}

void open_gate(State& state, Pool& pool, Serial gate) {
  if (pool.gates.empty()) return;
  if (auto entry = pool.gates.extract(gate)) send_back(state, pool, std::move(entry.mapped()));
}

void open_all_gates(State& state, Pool& pool) {
  while (!pool.gates.empty()) open_gate(state, pool, pool.gates.begin()->first);
}

void empty_wait_queue(State& state, Pool& pool) {
  send_back(state, pool, std::exchange(pool.wait_queue, {}));
}

}  // namespace poold::engine
