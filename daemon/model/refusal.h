#pragma once

#include <fmt/format.h>

#include <stdexcept>

#include "common/text.h"
#include "poold/v1/error.pb.h"

namespace poold::model {

inline v1::Error make_error(v1::ErrorReason reason, std::string_view message) {
  v1::Error error;
  error.set_reason(reason);
  error.set_message(as_message(message));
  return error;
}

// A request that could not be taken, as its client will see it.
class Refusal : public std::runtime_error {
 public:
  explicit Refusal(v1::Error error)
      : std::runtime_error(error.message()), error_(std::move(error)) {}
  const v1::Error& error() const { return error_; }

 private:
  v1::Error error_;
};

template <class... Values>
[[noreturn]] void refuse(v1::ErrorReason reason, fmt::format_string<Values...> format,
                         Values&&... values) {
  throw Refusal(make_error(reason, fmt::format(format, std::forward<Values>(values)...)));
}

}  // namespace poold::model
