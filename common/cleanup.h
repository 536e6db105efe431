#pragma once

#include <functional>
#include <utility>

namespace poold {

// Runs a function when it is destroyed or replaced. Subscriptions and timers are held as these.
class [[nodiscard]] Cleanup {
 public:
  Cleanup() = default;
  explicit Cleanup(std::function<void()> undo) : undo_(std::move(undo)) {}
  Cleanup(Cleanup&& other) noexcept : undo_(std::exchange(other.undo_, nullptr)) {}
  Cleanup& operator=(Cleanup other) noexcept {
    std::swap(undo_, other.undo_);
    return *this;
  }
  ~Cleanup() {
    if (undo_) undo_();
  }

  explicit operator bool() const { return undo_ != nullptr; }

 private:
  std::function<void()> undo_;
};

}  // namespace poold
