#include "client/batch.h"

#include <condition_variable>
#include <map>
#include <thread>
#include <unordered_map>

#include "api/values.h"
#include "client/connection.h"
#include "client/features.h"
#include "common/cleanup.h"
#include "poold/v1/task_service.grpc.pb.h"

namespace poold::client {
namespace {

constexpr int kSpecsPerMessage = 500;
// Waking the writer costs a system call, and a message for each spec costs more.
constexpr std::uint64_t kSpecsPerWakeUp = 100;
constexpr std::size_t kMessageBytes = 1 << 20;
constexpr std::size_t kWindowBytes = 32 << 20;

using Stream = grpc::ClientReaderWriter<v1::SubmitTasksRequest, v1::SubmitTasksResponse>;
using Visit = std::function<void(const Batch::Item&)>;

struct Callbacks {
  const Visit& on_accepted;
  const Visit& on_done;
  const std::function<void()>& on_caught_up;
};

}  // namespace

// The thread in run() reads, and has a second thread write for as long as a connection lasts.
class Batch::State {
 public:
  State(Connection& connection, Options options) : connection_(connection), options_(options) {}

  bool add(v1::TaskSpec spec, std::string note) {
    require_support(connection_, spec);
    std::unique_lock lock(mutex_);
    // Once the window is full, this waits until many specs fit. Were they sent one at a time, each
    // would cost a commit.
    if (!has_room_below(options_.window)) {
      flush();
      has_room_.wait(lock, [this] { return has_room_for_run(); });
    }
    if (is_closed_) return false;
    if (spec.request_id().empty()) spec.set_request_id(request_prefix_ + std::to_string(added_));
    Entry& entry = entries_.try_emplace(entries_.end(), added_++)->second;
    bytes_ += entry.bytes = spec.ByteSizeLong();
    entry.spec = std::move(spec);
    entry.item.note = std::move(note);
    entry.item.index = added_ - 1;
    const bool is_run_full = added_ % kSpecsPerWakeUp == 0;
    lock.unlock();
    if (is_run_full) flush();
    return true;
  }

  void flush() { has_work_.notify_one(); }

  void close(bool abandon) {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    is_abandoned_ |= abandon;
    if (abandon && context_ != nullptr) context_->TryCancel();
    has_room_.notify_all();
    has_work_.notify_all();
  }

  void run(const Callbacks& callbacks) {
    const Cleanup unblock_adder([this] { close(/*abandon=*/true); });
    connection_.with_retries(
        [&](Connection::Try& attempt) { return run_stream(attempt, callbacks); });
  }

  Visit on_result;

 private:
  struct Entry {
    v1::TaskSpec spec;  // Until it has its receipt.
    std::size_t bytes = 0;
    bool is_answered = false;
    bool is_done = false;
    Item item;
  };
  using Entries = std::map<std::uint64_t, Entry>;

  bool has_room_below(std::size_t entries) const {
    return is_closed_ || (entries_.size() < entries && bytes_ < kWindowBytes);
  }

  bool has_room_for_run() const { return has_room_below(options_.window - options_.window / 16); }

  void wake_adder_if_room() {
    std::unique_lock lock(mutex_);
    if (!has_room_for_run()) return;
    lock.unlock();
    has_room_.notify_one();
  }

  grpc::Status run_stream(Connection::Try& attempt, const Callbacks& callbacks) {
    const auto& [on_accepted, on_done, on_caught_up] = callbacks;
    const auto stream = v1::TaskService::Stub(attempt.channel).SubmitTasks(&attempt.context);
    std::unique_lock lock(mutex_);
    if (is_abandoned_) return grpc::Status::OK;
    context_ = &attempt.context;
    sent_.clear();
    sent_count_ = 0;
    std::vector<std::uint64_t> to_watch;
    for (const auto& [id, entry] : awaited_) to_watch.push_back(id);
    lock.unlock();
    {
      const std::jthread writer([&] { write_all(*stream, to_watch); });
      const Cleanup release_writer([&, unwinding = std::uncaught_exceptions()] {
        const std::lock_guard guard(mutex_);
        if (std::uncaught_exceptions() > unwinding) context_->TryCancel();
        context_ = nullptr;
        has_work_.notify_all();
      });
      for (v1::SubmitTasksResponse response; stream->Read(&response);) {
        attempt.progressed();
        for (const v1::Receipt& receipt : response.receipts()) take(receipt, on_accepted, on_done);
        for (v1::TaskResult& result : *response.mutable_results()) take(result, on_done);
        wake_adder_if_room();
        on_caught_up();
      }
    }
    const grpc::Status status = stream->Finish();
    lock.lock();
    return is_abandoned_ ? grpc::Status::OK : status;
  }

  void write_all(Stream& stream, std::vector<std::uint64_t>& to_watch) {
    for (std::uint64_t next = 0;;) {
      v1::SubmitTasksRequest request;
      request.set_wait_for_room(true);
      request.set_wait_for_result(options_.wait_for_results);
      for (; !to_watch.empty() && request.watch_ids_size() < kMostItemsPerRequest;
           to_watch.pop_back()) {
        request.add_watch_ids(to_watch.back());
      }
      if (request.watch_ids().empty() && !fill(request, next)) break;
      if (!stream.Write(request)) return;
    }
    stream.WritesDone();
  }

  // With the unanswered entries from `next` on. False if there will be no more.
  bool fill(v1::SubmitTasksRequest& request, std::uint64_t& next) {
    std::unique_lock lock(mutex_);
    has_work_.wait(lock, [&] { return next < added_ || is_closed_ || context_ == nullptr; });
    if (next == added_ || context_ == nullptr) return false;
    std::size_t bytes = 0;
    auto entry = entries_.lower_bound(next);
    for (; entry != entries_.end() && request.specs_size() < kSpecsPerMessage &&
           bytes < kMessageBytes;
         ++entry) {
      if (entry->second.is_answered) continue;
      *request.add_specs() = entry->second.spec;
      bytes += entry->second.bytes;
      sent_.emplace(sent_count_++, entry);
    }
    next = entry == entries_.end() ? added_ : entry->first;
    return true;
  }

  void take(const v1::Receipt& receipt, const Visit& on_accepted, const Visit& on_done) {
    std::unique_lock lock(mutex_);
    const Entries::iterator place = sent_.at(receipt.index());
    sent_.erase(receipt.index());
    Entry& entry = place->second;
    entry.is_answered = true;
    v1::TaskSpec().Swap(&entry.spec);
    bytes_ -= entry.bytes;
    lock.unlock();

    if (receipt.has_error()) entry.item.error = receipt.error();
    entry.item.id = receipt.id();
    if (!receipt.has_error()) on_accepted(entry.item);
    if (receipt.has_error() || !options_.wait_for_results) return finish(place, on_done);
    awaited_.emplace(receipt.id(), place);
  }

  // Several items have the same task if they share a request id or a unique text.
  void take(v1::TaskResult& result, const Visit& on_done) {
    auto awaited = awaited_.extract(result.id());
    while (awaited) {
      auto next = awaited_.extract(result.id());
      v1::TaskResult& own = awaited.mapped()->second.item.result;
      next ? own.CopyFrom(result) : own.Swap(&result);
      if (on_result) on_result(awaited.mapped()->second.item);
      finish(awaited.mapped(), on_done);
      awaited = std::move(next);
    }
  }

  void finish(Entries::iterator place, const Visit& on_done) {
    place->second.is_done = true;
    std::unique_lock lock(mutex_);
    if (options_.keep_order) place = entries_.begin();
    while (place != entries_.end() && place->second.is_done) {
      const auto done = entries_.extract(place++);
      lock.unlock();
      on_done(done.mapped().item);
      lock.lock();
      place = options_.keep_order ? entries_.begin() : entries_.end();
    }
  }

  Connection& connection_;
  const Options options_;
  const std::string request_prefix_ = new_request_id() + "-";
  std::unordered_multimap<std::uint64_t, Entries::iterator> awaited_;  // By id. The reader's.

  std::mutex mutex_;
  std::condition_variable has_room_;
  std::condition_variable has_work_;
  // Guarded by mutex_, except that an entry's item and is_done are the reader's once it is sent.
  Entries entries_;  // In the order of add(), until they are done.
  std::uint64_t added_ = 0;
  std::size_t bytes_ = 0;
  std::unordered_map<std::uint64_t, Entries::iterator> sent_;  // By position in this stream.
  std::uint64_t sent_count_ = 0;
  grpc::ClientContext* context_ = nullptr;
  bool is_closed_ = false;
  bool is_abandoned_ = false;
};

Batch::Batch(Client& client, Options options)
    : state_(std::make_unique<State>(*client.connection_, options)) {}

Batch::~Batch() = default;

bool Batch::add(v1::TaskSpec spec, std::string note) {
  const bool is_added = state_->add(std::move(spec), std::move(note));
  state_->flush();
  return is_added;
}

bool Batch::add_buffered(v1::TaskSpec spec, std::string note) {
  return state_->add(std::move(spec), std::move(note));
}

void Batch::flush() { state_->flush(); }

void Batch::close() { state_->close(/*abandon=*/false); }

void Batch::abandon() { state_->close(/*abandon=*/true); }

void Batch::on_result(Visit visit) { state_->on_result = std::move(visit); }

void Batch::run(const Visit& on_accepted, const Visit& on_done) {
  run(on_accepted, on_done, [] {});
}

void Batch::run(const Visit& on_accepted, const Visit& on_done,
                const std::function<void()>& on_caught_up) {
  state_->run({on_accepted, on_done, on_caught_up});
}

}  // namespace poold::client
