#include "node/grants.h"

#include <gtest/gtest.h>

namespace poold::node {
namespace {

TEST(MemoryLimit, IsTheLowerOfTheGrantAndTheTasksOwnWhereTheKeeperHasLimits) {
  const model::Grants grants{{.resource = kCpus, .amount = kWhole},
                             {.resource = kMemory, .amount = 4096 * kWhole}};
  keeper::Welcome keeper;
  EXPECT_EQ(memory_limit_for(grants, keeper), 0);
  keeper.set_memory_limits(true);
  EXPECT_EQ(memory_limit_for(grants, keeper), 4096);
  EXPECT_EQ(memory_limit_for(grants, keeper, 1024), 1024);
  EXPECT_EQ(memory_limit_for(grants, keeper, 8192), 4096);
  EXPECT_EQ(memory_limit_for({}, keeper, 8192), 8192);
}

}  // namespace
}  // namespace poold::node
