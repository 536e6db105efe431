#include <gtest/gtest.h>

#include "common/posix.h"
#include "parsers.h"

namespace poold {
namespace {

TEST(Fuzz, SavedInputsKeepTheParsersPromises) {
  int inputs = 0;
  for (const auto& file : std::filesystem::directory_iterator(POOLD_TESTS_DIR "/fuzz/inputs")) {
    const std::string bytes = read_file(file.path());
    EXPECT_EQ(
        LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()),
        0);
    ++inputs;
  }
  EXPECT_GT(inputs, 0);
}

}  // namespace
}  // namespace poold
