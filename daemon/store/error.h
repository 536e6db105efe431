#pragma once

#include <stdexcept>
#include <string>

namespace poold::store {

// The message names the store.
class StoreError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// For a record that cannot be parsed, in whichever store. `what` is as in "pool builds".
inline StoreError unreadable(const std::string& what) {
  return StoreError("the store is damaged: " + what + " is unreadable");
}

}  // namespace poold::store
