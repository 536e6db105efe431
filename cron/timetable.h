#pragma once

#include <absl/time/time.h>

#include <cstdint>
#include <string>
#include <vector>

#include "cron/expression.h"

namespace poold::cron {

// Since the epoch.
using Seconds = std::int64_t;

inline constexpr std::uint64_t kUsuallyPreviewed = 5;

// The moments, called ticks, at which a cron expression comes true in a time zone. Immutable.
//
// Clock changes are as in Debian's cron. A fixed time that the clock skips comes right after the
// jump, and one that it repeats comes only the first time. Any other expression follows the clock.
class Timetable {
 public:
  // An empty zone is this machine's. Reads the zone's file, and throws std::invalid_argument, also
  // for an expression that never comes.
  Timetable(std::string_view expression, const std::string& zone);

  // Later than `time`. Nothing if there is none in the next 50 years.
  std::optional<Seconds> tick_after(Seconds time) const;
  // The next `count` ticks, in RFC 3339 with the zone's offset. Throws std::invalid_argument if the
  // count or the time is out of range.
  std::vector<std::string> preview(Seconds after, std::uint64_t count) const;

 private:
  std::optional<absl::Time> fixed_tick_after(absl::Time time, absl::civil_year_t last_year) const;
  std::optional<absl::Time> wildcard_tick_after(absl::Time time,
                                                absl::civil_year_t last_year) const;

  Expression expression_;
  absl::TimeZone zone_;
};

}  // namespace poold::cron
