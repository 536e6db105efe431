#pragma once

#include <stdexcept>

namespace poold::store {

// The message names the store.
class StoreError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace poold::store
