#pragma once

#include <memory>
#include <string>

#include "config/settings.h"
#include "poold/v1/task.pb.h"

namespace poold::task {

// Throws a Refusal that names the field or limit at fault.
void check_spec(const v1::TaskSpec& spec, const config::Limits& limits);

// A spec in a tenth of the memory that the message takes. The tasks of a batch share one copy of
// their labels, working directory and environment. Immutable.
class PackedSpec {
 public:
  // Leaves `spec` without the shared fields.
  static PackedSpec take(v1::TaskSpec& spec);
  explicit PackedSpec(std::string serialized) : own_(std::move(serialized)) {}

  void unpack(v1::TaskSpec& spec) const;
  v1::TaskSpec unpack() const;
  std::string serialized() const { return shared_ ? own_ + *shared_ : own_; }
  std::size_t size() const { return own_.size() + (shared_ ? shared_->size() : 0); }

 private:
  // Two serialized specs. To parse them one after the other is to merge them.
  std::string own_;
  std::shared_ptr<const std::string> shared_;
};

}  // namespace poold::task
