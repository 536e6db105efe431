#include "store/request_filter.h"

#include <gtest/gtest.h>

namespace poold::store {
namespace {

TEST(RequestFilter, StaysAccurateAsIdsComeAndGo) {
  constexpr int kKept = 200'000;
  constexpr int kTotal = 3 * kKept;
  const auto key = [](int n) {
    return RequestFilter::key(n % 3, "batch-" + std::to_string(n / 3));
  };
  RequestFilter filter;
  for (int n = 0; n < kTotal; ++n) {
    filter.add(key(n));
    if (n >= kKept) filter.remove(key(n - kKept));
  }
  int false_positives = 0;
  for (int n = 0; n < kTotal - kKept; ++n) false_positives += filter.may_contain(key(n)) ? 1 : 0;
  EXPECT_LT(false_positives, kKept / 1000);
  for (int n = kTotal - kKept; n < kTotal; ++n) ASSERT_TRUE(filter.may_contain(key(n))) << n;
}

}  // namespace
}  // namespace poold::store
