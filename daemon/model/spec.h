#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "api/resources.h"
#include "common/units.h"
#include "poold/v1/task.pb.h"

namespace poold::model {

// Who submitted a task.
struct Owner {
  std::uint64_t id = 0;  // Zero for the admin socket.
  std::string name;
  bool untrusted = false;  // The task is a submitter's command, which must never run as root.
  std::optional<std::uint32_t> uid;  // Of a local user, whose commands run as themselves.

  bool operator==(const Owner&) const = default;
};

// What a task asks of its node.
struct Shape {
  Amounts resources;
  std::map<std::string, std::string> labels;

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
    std::string pool;
    std::optional<std::string> handler;
    Owner owner;
    Options options;
    bool has_labels = false;
    std::string surroundings;  // A v1::TaskSpec with the labels, shape, directory and environment.
    std::unique_ptr<const Shape> shape;  // Null if it asks for nothing.
  };

  // Takes the fields that it needs out of `message`, which must be valid.
  static Spec pack(v1::TaskSpec& message, const Owner& owner);

  const std::string& pool() const { return shared_->pool; }
  bool is_call() const { return shared_->handler.has_value(); }
  const std::string& handler() const { return *shared_->handler; }
  const Owner& owner() const { return shared_->owner; }
  const Options& options() const { return shared_->options; }
  const std::shared_ptr<const Shared>& shared() const { return shared_; }
  std::string_view request_id() const { return {own_.get() + rest_size_, request_id_size_}; }
  std::string_view key() const;
  // The payload of a call. For a command, its `input` and `put` as an encoded v1::Command.
  std::string_view data() const { return {own_.get() + rest_size_ + request_id_size_, data_size_}; }

  // About the size of serialized().
  std::size_t size() const;
  std::string serialized() const;
  // Without `with_data`, leaves out what data() gives.
  void unpack(v1::TaskSpec& message, bool with_data = true) const;

 private:
  Spec() = default;

  std::shared_ptr<const Shared> shared_;
  // A v1::TaskSpec with the key and then all the other fields, then the request id, then the data.
  std::unique_ptr<char[]> own_;
  std::uint32_t rest_size_ : 23 = 0;  // limits.max_spec_bytes is at most 2 MiB.
  std::uint32_t request_id_size_ : 9 = 0;
  std::uint32_t data_size_ = 0;
};

}  // namespace poold::model
