#pragma once

#include <gtest/gtest.h>

#include "scratch_folder.h"
#include "store/store.h"

namespace poold::store::test {

// A new folder stands for an empty store, and the same folder for the same store.
using Open = std::unique_ptr<Store> (*)(const std::filesystem::path&);

// The fixture of store_test.cc.
class AnyStore : public ::testing::TestWithParam<Open> {
 protected:
  void reopen() {
    store.reset();
    store = GetParam()(folder.path);
  }

  testing::ScratchFolder folder;
  std::unique_ptr<Store> store = GetParam()(folder.path);
};

}  // namespace poold::store::test
