#pragma once

#include <compare>
#include <cstdint>

namespace poold::store::postgres {

// Names one leadership. A later one compares greater. A promoted standby may have forgotten the
// latest terms and give them out again, but it does so on a higher timeline.
struct Epoch {
  std::uint32_t timeline = 0;
  std::uint64_t term = 0;

  auto operator<=>(const Epoch&) const = default;  // NOLINT(modernize-use-nullptr)
};

// Why an epoch cannot go on in a database. Each follows its name in a message.
inline constexpr const char* kIsOldPrimary = " is an old primary, which a standby has replaced";
inline constexpr const char* kIsTakenOver = " has been taken over by another server";

}  // namespace poold::store::postgres
