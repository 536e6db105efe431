#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <stop_token>
#include <type_traits>
#include <utility>

namespace poold {

// Work for a pool takes either nothing or the token that shutdown_now() triggers.
template <class F>
concept JobFunction = std::invocable<F&> || std::invocable<F&, const std::stop_token&>;

namespace detail {

template <JobFunction F>
decltype(auto) invoke_job(F& function, const std::stop_token& stop) {
  if constexpr (std::invocable<F&, const std::stop_token&>) {
    return function(stop);
  } else {
    return function();
  }
}

}  // namespace detail

// A move-only callable with a tag of the caller's choice, by which it can be found in a queue.
// Callables of up to kInlineSize bytes are held without allocation. Not thread-safe.
class Job {
 public:
  using Tag = std::uint64_t;

  // With the tag, the operations and a ring's turn counter, this fills one cache line.
  static constexpr std::size_t kInlineSize = 40;

  Job() = default;

  template <class F>
  requires(!std::same_as<F, Job> && JobFunction<F>)
      // NOLINTNEXTLINE(google-explicit-constructor): lambdas convert, as they do to std::function.
      Job(F function, Tag tag = 0)
      : tag_(tag) {
    if constexpr (kFitsInline<F>) {
      hold(std::move(function));
    } else {
      hold([boxed = std::make_unique<F>(std::move(function))](const std::stop_token& stop) {
        detail::invoke_job(*boxed, stop);
      });
    }
  }

  Job(Job&& other) noexcept { take(other); }

  Job& operator=(Job&& other) noexcept {
    if (this != &other) {
      reset();
      take(other);
    }
    return *this;
  }

  ~Job() { reset(); }

  explicit operator bool() const { return operations_ != nullptr; }
  Tag tag() const { return tag_; }

  void operator()(const std::stop_token& stop = {}) { operations_->run(storage_, stop); }

  void reset() noexcept {
    if (operations_ != nullptr && operations_->destroy != nullptr) operations_->destroy(storage_);
    operations_ = nullptr;
  }

 private:
  // `relocate` and `destroy` are null for trivially copyable callables.
  struct Operations {
    void (*run)(void* self, const std::stop_token& stop);
    void (*relocate)(void* from, void* to) noexcept;
    void (*destroy)(void* self) noexcept;
  };

  template <class F>
  static constexpr bool kFitsInline =
      std::conjunction_v<std::bool_constant<sizeof(F) <= kInlineSize>,
                         std::bool_constant<alignof(F) <= alignof(void*)>,
                         std::is_nothrow_move_constructible<F>>;

  template <class F>
  static void run(void* self, const std::stop_token& stop) {
    detail::invoke_job(*std::launder(static_cast<F*>(self)), stop);
  }

  template <class F>
  static void relocate(void* from, void* to) noexcept {
    new (to) F(std::move(*std::launder(static_cast<F*>(from))));
    destroy<F>(from);
  }

  template <class F>
  static void destroy(void* self) noexcept {
    std::launder(static_cast<F*>(self))->~F();
  }

  template <class F>
  void hold(F function) {
    constexpr bool kTrivial = std::is_trivially_copyable_v<F>;
    static constexpr Operations kOperations{&run<F>, kTrivial ? nullptr : &relocate<F>,
                                            kTrivial ? nullptr : &destroy<F>};
    new (storage_) F(std::move(function));
    operations_ = &kOperations;
  }

  void take(Job& other) noexcept {
    operations_ = std::exchange(other.operations_, nullptr);
    tag_ = other.tag_;
    if (operations_ == nullptr) return;
    if (operations_->relocate == nullptr) {
      std::memcpy(storage_, other.storage_, kInlineSize);
    } else {
      operations_->relocate(other.storage_, storage_);
    }
  }

  const Operations* operations_ = nullptr;
  Tag tag_ = 0;
  alignas(void*) std::byte storage_[kInlineSize]{};
};

// Where a job stands in the queue.
struct Placement {
  int priority = 0;       // Higher runs first; equals run in order.
  bool evictable = true;  // Whether discard_oldest may drop it.

  bool operator==(const Placement&) const = default;
};

}  // namespace poold
