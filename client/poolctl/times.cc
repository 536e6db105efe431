#include "poolctl/times.h"

#include <absl/time/clock.h>
#include <absl/time/time.h>

#include <optional>

#include "api/values.h"

namespace poold::ctl {
namespace {

// What a clock shows, in whichever zone. The formats are those of strftime().
std::optional<absl::CivilSecond> parse_civil(const std::string& text,
                                             std::initializer_list<const char*> formats) {
  for (const char* format : formats) {
    if (absl::Time time; absl::ParseTime(format, text, &time, nullptr))
      return absl::ToCivilSecond(time, absl::UTCTimeZone());
  }
  return std::nullopt;
}

std::optional<absl::Time> parse_moment(const std::string& text, bool is_past) {
  const absl::TimeZone zone = absl::LocalTimeZone();
  const absl::Time now = absl::Now();
  for (const char* format : {absl::RFC3339_full, "%Y-%m-%d %H:%M:%E*S%Ez"}) {
    if (absl::Time time; absl::ParseTime(format, text, &time, nullptr)) return time;
  }
  if (const auto clock = parse_civil(text, {"%H:%M", "%H:%M:%S"})) {
    const auto on = [&](absl::CivilDay day) {
      return absl::FromCivil(
          absl::CivilSecond(day) + (*clock - absl::CivilSecond(absl::CivilDay(*clock))), zone);
    };
    const absl::CivilDay today = absl::ToCivilDay(now, zone);
    if (is_past) return on(today) <= now ? on(today) : on(today - 1);
    return on(today) > now ? on(today) : on(today + 1);
  }
  const auto local = parse_civil(text, {"%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M",
                                        "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d"});
  return local ? std::optional(absl::FromCivil(*local, zone)) : std::nullopt;
}

google::protobuf::Timestamp stamp_of(const std::string& text, bool is_past) {
  const std::optional<absl::Time> time = parse_moment(text, is_past);
  if (!time) {
    throw std::invalid_argument("'" + text + "' is not a time such as " + (is_past ? "2h, " : "") +
                                "23:00, '2027-01-31 08:00' or 2027-01-31T08:00:00Z");
  }
  google::protobuf::Timestamp stamp;
  set_time(&stamp, Duration(absl::ToUnixNanos(*time)));
  if (!is_valid(stamp)) throw std::invalid_argument("'" + text + "' is not from 1970 to 2199");
  return stamp;
}

}  // namespace

google::protobuf::Timestamp parse_start_time(const std::string& text) {
  return stamp_of(text, /*is_past=*/false);
}

google::protobuf::Timestamp parse_past_time(const std::string& text) try {
  google::protobuf::Timestamp stamp;
  set_time(&stamp, std::max(Duration(wall_clock_now()) - parse_duration(text), Duration()));
  return stamp;
} catch (const std::invalid_argument&) {
  return stamp_of(text, /*is_past=*/true);
}

}  // namespace poold::ctl
