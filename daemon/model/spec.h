#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/resources.h"
#include "common/units.h"
#include "poold/v1/task.pb.h"

namespace poold::model {

// Stands for the handler of every call that describes its own worker. No handler can have this
// name.
inline constexpr std::string_view kDescribedWorker = "(worker)";

// Whether the submitter chooses the program: in a command, or in a call that describes its worker.
inline bool names_program(const v1::TaskSpec& spec) {
  return spec.has_command() || spec.call().has_worker();
}

// It may hold secrets.
inline void remove_env(v1::TaskSpec& spec) {
  if (spec.has_command()) spec.mutable_command()->clear_env();
  if (spec.call().has_worker()) spec.mutable_call()->mutable_worker()->clear_env();
}

// Its `after`, and then its `after_end`.
std::vector<std::uint64_t> dependencies_of(const v1::TaskSpec& spec);

// Who submitted a task.
struct Owner {
  std::uint64_t id = 0;  // Zero for the admin socket.
  std::string name;
  bool untrusted = false;  // The task is a submitter's program, which must never run as root.
  std::optional<std::uint32_t> uid;  // Of a local user, whose commands run as themselves.

  bool operator==(const Owner&) const = default;
};

// What a task asks of its node.
struct Shape {
  Amounts resources;
  std::map<std::string, std::string> labels;
  bool has_memory_limit = false;

  bool operator==(const Shape&) const = default;
};

// A submitted v1::TaskSpec, in a tenth of the message's memory, and with what the engine and the
// nodes ask of every task at hand without parsing. Immutable.
class Spec {
 public:
  // Where one is absent, the pool's setting applies.
  struct Options {
    std::optional<Duration> timeout;
    std::optional<Duration> retry_backoff;
    std::optional<std::uint32_t> retries;
    std::optional<std::uint64_t> output_limit;

    bool operator==(const Options&) const = default;
  };

  // What the tasks of a batch have in common, of which they share one copy.
  struct Shared {
    bool has_worker() const { return !worker.empty(); }
    bool names_program() const { return !handler || has_worker(); }

    std::string pool;
    std::optional<std::string> handler;
    Owner owner;
    Options options;
    bool has_labels = false;
    std::string surroundings;  // A v1::TaskSpec with the labels, shape, directory and environment.
    std::unique_ptr<const Shape> shape;  // Null if it asks for nothing.
    std::string worker;  // The call's v1::Worker, if it has one. Equal workers have equal bytes.
  };

  // Takes the fields that it needs out of `message`, which must be valid.
  static Spec pack(v1::TaskSpec& message, const Owner& owner);
  // Likewise, but with this spec's owner, request id and data, whatever `message` says. The result
  // borrows the last two, and so must not outlive the spec that was packed with them.
  Spec with(v1::TaskSpec& message) const;

  const std::string& pool() const { return shared_->pool; }
  bool is_call() const { return shared_->handler.has_value(); }
  const std::string& handler() const { return *shared_->handler; }
  bool has_worker() const { return shared_->has_worker(); }
  const Owner& owner() const { return shared_->owner; }
  const Options& options() const { return shared_->options; }
  const std::shared_ptr<const Shared>& shared() const { return shared_; }
  std::string_view request_id() const { return {tail(), request_id_size_}; }
  std::string_view key() const;
  std::string_view name() const;
  std::vector<std::uint64_t> dependencies() const;
  // The payload of a call. For a command, its `input` and `put` as an encoded v1::Command.
  std::string_view data() const { return {tail() + request_id_size_, data_size_}; }

  // About the size of serialized().
  std::size_t size() const;
  std::string serialized() const;
  // Without `with_data`, leaves out what data() gives.
  void unpack(v1::TaskSpec& message, bool with_data = true) const;

 private:
  Spec() = default;

  // Fills `own_` but for this many bytes at its end, and returns where those begin.
  char* pack_rest(v1::TaskSpec& message, std::size_t tail_size);
  std::string_view rest() const { return {own_.get(), rest_size_}; }
  // The request id, and then the data.
  const char* tail() const {
    const char* start = own_.get() + rest_size_;
    if (borrows_tail_) std::memcpy(&start, own_.get() + rest_size_, sizeof(const char*));
    return start;
  }

  std::shared_ptr<const Shared> shared_;
  // A v1::TaskSpec with the key, the name and then all the other fields. After it comes the tail,
  // or the address of one that is borrowed.
  std::unique_ptr<char[]> own_;
  std::uint32_t rest_size_ : 22 = 0;  // limits.max_spec_bytes is at most 2 MiB.
  bool borrows_tail_ : 1 = false;
  std::uint32_t request_id_size_ : 9 = 0;
  std::uint32_t data_size_ : 31 = 0;
  bool has_dependencies_ : 1 = false;
};

}  // namespace poold::model
