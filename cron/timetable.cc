#include "cron/timetable.h"

#include <absl/strings/ascii.h>
#include <absl/time/clock.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <stdexcept>

#include "common/posix.h"
#include "common/text.h"

namespace poold::cron {
namespace {

// The 29th of February can take 40 years to fall on a given weekday again.
constexpr int kYearsSearched = 50;
constexpr std::uint64_t kMostPreviewed = 1000;
constexpr Seconds kYear3000 = 32'503'680'000;

// Abseil would also open any path, and remembers each name that it is asked for.
bool is_in_zone_database(const std::string& name) {
  const auto is_allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '/' || c == '_' || c == '+' || c == '-';
  };
  std::error_code absent;
  return std::ranges::all_of(name, is_allowed) && !name.starts_with('/') &&
         name.find("//") == std::string::npos &&
         std::filesystem::is_regular_file(
             environment_or("TZDIR", "/usr/share/zoneinfo") + "/" + name, absent);
}

absl::TimeZone load_zone(const std::string& name) {
  if (name.empty()) return absl::LocalTimeZone();
  absl::TimeZone zone;
  if (name == "UTC" || (is_in_zone_database(name) && absl::LoadTimeZone(name, &zone))) return zone;
  throw std::invalid_argument(fmt::format(
      "there is no time zone '{}'; write it as tzdata does, capitals too, like Europe/Paris or UTC",
      printable(as_message(name))));
}

}  // namespace

Timetable::Timetable(std::string_view expression, const std::string& zone)
    : expression_(expression), zone_(load_zone(zone)) {
  if (tick_after(absl::ToUnixSeconds(absl::Now()))) return;
  throw std::invalid_argument(fmt::format("'{}' never comes", printable(expression)));
}

std::optional<Seconds> Timetable::tick_after(Seconds time) const {
  const absl::Time moment = absl::FromUnixSeconds(time);
  const absl::civil_year_t last_year = absl::ToCivilYear(moment, zone_).year() + kYearsSearched;
  const std::optional<absl::Time> tick = expression_.is_fixed_time()
                                             ? fixed_tick_after(moment, last_year)
                                             : wildcard_tick_after(moment, last_year);
  return tick ? std::optional(absl::ToUnixSeconds(*tick)) : std::nullopt;
}

std::optional<absl::Time> Timetable::fixed_tick_after(absl::Time time,
                                                      absl::civil_year_t last_year) const {
  std::optional<absl::CivilMinute> minute = absl::ToCivilMinute(time, zone_);
  while ((minute = expression_.first_from(*minute + 1, last_year))) {
    const absl::TimeZone::TimeInfo found = zone_.At(*minute);
    const absl::Time tick =
        found.kind == absl::TimeZone::TimeInfo::SKIPPED ? found.trans : found.pre;
    if (tick > time) return tick;
  }
  return std::nullopt;
}

// Between two clock changes the offset is constant, so each such stretch is searched by itself.
std::optional<absl::Time> Timetable::wildcard_tick_after(absl::Time time,
                                                         absl::civil_year_t last_year) const {
  for (absl::Time start = time + absl::Seconds(1);;) {
    const absl::CivilSecond clock = absl::ToCivilSecond(start, zone_);
    const auto minute = expression_.first_from(absl::CivilMinute(clock - 1) + 1, last_year);
    if (!minute) return std::nullopt;
    absl::TimeZone::CivilTransition change;
    if (!zone_.NextTransition(start, &change) || *minute < change.from) {
      return start + absl::Seconds(absl::CivilSecond(*minute) - clock);
    }
    start += absl::Seconds(std::max<std::int64_t>(change.from - clock, 1));
  }
}

std::vector<std::string> Timetable::preview(Seconds after, std::uint64_t count) const {
  if (count == 0 || count > kMostPreviewed) {
    throw std::invalid_argument(fmt::format("the count must be from 1 to {}", kMostPreviewed));
  }
  if (after < 0 || after >= kYear3000) {
    throw std::invalid_argument("the time to start from must be in the years 1970 to 2999");
  }
  std::vector<std::string> ticks;
  for (auto tick = tick_after(after); tick && ticks.size() < count; tick = tick_after(*tick)) {
    ticks.push_back(absl::FormatTime(absl::RFC3339_sec, absl::FromUnixSeconds(*tick), zone_));
  }
  return ticks;
}

}  // namespace poold::cron
