#pragma once

#include <absl/time/civil_time.h>

#include <bitset>
#include <optional>
#include <string_view>

namespace poold::cron {

// The five fields of a crontab line, as Debian's cron reads them. It knows the calendar, but no
// time zone.
class Expression {
 public:
  // Throws std::invalid_argument with a message for the user.
  explicit Expression(std::string_view text);

  // Neither the minute nor the hour starts with a star.
  bool is_fixed_time() const { return !minutes_.is_star && !hours_.is_star; }

  // The first matching minute from `start` on, up to the end of `last_year`.
  std::optional<absl::CivilMinute> first_from(absl::CivilMinute start,
                                              absl::civil_year_t last_year) const;

  struct Field {
    std::bitset<60> values;
    bool is_star = false;  // It starts with one, as "*/2" does.
  };

 private:
  bool has_day(absl::CivilDay day) const;

  Field minutes_;
  Field hours_;
  Field days_;
  Field months_;
  Field weekdays_;  // Sunday is 7.
};

}  // namespace poold::cron
