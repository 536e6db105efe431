#pragma once

#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

namespace poold::rpc {

namespace detail {

template <class Value>
struct Returns {
  void return_value(Value result) { value.emplace(std::move(result)); }
  Value take() { return std::move(*value); }
  std::optional<Value> value;
};

template <>
struct Returns<void> {
  void return_void() {}
  void take() {}
};

}  // namespace detail

// A coroutine that starts when it is awaited, and passes its result or exception to the awaiter.
//
// GCC 12 can destroy a temporary twice if it is a lambda or aggregate inside a co_await
// expression. Lambdas written there capture by reference only.
template <class Value = void>
class [[nodiscard]] Co {
 public:
  struct promise_type;  // NOLINT(readability-identifier-naming)
  using Handle = std::coroutine_handle<promise_type>;

  struct promise_type : detail::Returns<Value> {  // NOLINT(readability-identifier-naming)
    struct ResumeAwaiter : std::suspend_always {
      std::coroutine_handle<> await_suspend(Handle self) noexcept { return self.promise().awaiter; }
    };

    Co get_return_object() { return Co(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() { return {}; }
    ResumeAwaiter final_suspend() noexcept { return {}; }
    void unhandled_exception() { exception = std::current_exception(); }

    std::coroutine_handle<> awaiter = std::noop_coroutine();
    std::exception_ptr exception;
  };

  Co(Co&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  ~Co() {
    if (handle_) handle_.destroy();
  }

  // For the outermost coroutine, which nothing awaits.
  void start() { handle_.resume(); }
  bool is_done() const { return handle_.done(); }

  bool await_ready() const { return false; }
  Handle await_suspend(std::coroutine_handle<> awaiter) {
    handle_.promise().awaiter = awaiter;
    return handle_;
  }
  Value await_resume() {
    if (handle_.promise().exception) std::rethrow_exception(handle_.promise().exception);
    return handle_.promise().take();
  }

 private:
  explicit Co(Handle handle) : handle_(handle) {}

  Handle handle_;
};

}  // namespace poold::rpc
