#include "cron/expression.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>
#include <stdexcept>
#include <vector>

#include "common/text.h"

namespace poold::cron {
namespace {

constexpr std::size_t kLongestExpression = 1000;

constexpr std::array<std::string_view, 12> kMonths{"jan", "feb", "mar", "apr", "may", "jun",
                                                   "jul", "aug", "sep", "oct", "nov", "dec"};
constexpr std::array<std::string_view, 7> kWeekdays{"sun", "mon", "tue", "wed",
                                                    "thu", "fri", "sat"};
constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kShorthands{{
    {"@hourly", "0 * * * *"},
    {"@daily", "0 0 * * *"},
    {"@midnight", "0 0 * * *"},
    {"@weekly", "0 0 * * 0"},
    {"@monthly", "0 0 1 * *"},
    {"@yearly", "0 0 1 1 *"},
    {"@annually", "0 0 1 1 *"},
}};

// Reads one of the five fields.
struct FieldReader {
  Expression::Field read(const std::string& text) const {
    Expression::Field field{.is_star = text.starts_with('*')};
    for (const auto term : absl::StrSplit(text, ',')) add(std::string(term), field);
    return field;
  }

  void add(const std::string& term, Expression::Field& field) const {
    const std::size_t slash = term.find('/');
    const std::string range = term.substr(0, slash);
    const std::size_t dash = range.find('-');
    int first = least;
    int last = most;
    if (range != "*") {
      first = value_of(range.substr(0, dash));
      last = dash == std::string::npos ? first : value_of(range.substr(dash + 1));
    }
    if (first > last) {
      complain(term, fmt::format("runs backwards; write {}-{},{}-{}", first, most, least, last));
    }
    int step = 1;
    if (slash != std::string::npos) {
      const std::string count = term.substr(slash + 1);
      if (!read_number(count, step) || step == 0) complain(term, "needs a step of 1 or more");
      if (range != "*" && dash == std::string::npos) {
        complain(term, fmt::format("has a step but no range; write {}-{}/{}", first, most, step));
      }
    }
    for (std::int64_t value = first; value <= last; value += step) field.values.set(value);
  }

  int value_of(const std::string& word) const {
    if (const auto found = std::ranges::find(names, word); found != names.end()) {
      return least + static_cast<int>(found - names.begin());
    }
    if (int value = 0; read_number(word, value) && value >= least && value <= most) return value;
    complain(word,
             fmt::format(
                 "is not from {} to {}{}", least, most,
                 names.empty() ? "" : fmt::format(", or {} to {}", names.front(), names.back())));
  }

  static bool read_number(const std::string& word, int& value) {
    return std::ranges::all_of(word, &absl::ascii_isdigit) && absl::SimpleAtoi(word, &value);
  }

  [[noreturn]] void complain(const std::string& part, std::string_view fault) const {
    throw std::invalid_argument(
        fmt::format("the {} '{}' {}", name, printable(as_message(part)), fault));
  }

  std::string_view name;
  int least;
  int most;
  std::span<const std::string_view> names;
};

std::vector<std::string> split_fields(std::string_view text) {
  const std::string small = absl::AsciiStrToLower(std::string(text));
  return absl::StrSplit(small, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty());
}

std::vector<std::string> five_fields_of(std::string_view text) {
  if (text.size() > kLongestExpression) {
    throw std::invalid_argument(
        fmt::format("a cron expression has at most {} bytes", kLongestExpression));
  }
  std::vector<std::string> fields = split_fields(text);
  if (fields.size() == 1 && fields[0].starts_with('@')) {
    for (const auto& [shorthand, meaning] : kShorthands) {
      if (fields[0] == shorthand) return split_fields(meaning);
    }
    throw std::invalid_argument(
        fmt::format("'{}' is not @hourly, @daily, @weekly, @monthly or @yearly",
                    printable(as_message(fields[0]))));
  }
  if (fields.size() == 5) return fields;
  throw std::invalid_argument(fmt::format(
      "a cron expression has 5 fields (minute, hour, day, month and weekday), and '{}' has {}",
      printable(as_message(text)), fields.size()));
}

}  // namespace

Expression::Expression(std::string_view text) {
  const std::vector<std::string> fields = five_fields_of(text);
  minutes_ = FieldReader{"minute", 0, 59}.read(fields[0]);
  hours_ = FieldReader{"hour", 0, 23}.read(fields[1]);
  days_ = FieldReader{"day", 1, 31}.read(fields[2]);
  months_ = FieldReader{"month", 1, 12, kMonths}.read(fields[3]);
  weekdays_ = FieldReader{"weekday", 0, 7, kWeekdays}.read(fields[4]);
  if (weekdays_.values[0]) weekdays_.values.set(7);
}

bool Expression::has_day(absl::CivilDay day) const {
  static_assert(static_cast<int>(absl::Weekday::monday) == 0);
  const bool by_date = days_.values[day.day()];
  const bool by_weekday = weekdays_.values[static_cast<int>(absl::GetWeekday(day)) + 1];
  return days_.is_star || weekdays_.is_star ? by_date && by_weekday : by_date || by_weekday;
}

std::optional<absl::CivilMinute> Expression::first_from(absl::CivilMinute start,
                                                        absl::civil_year_t last_year) const {
  for (absl::CivilMinute time = start; time.year() <= last_year;) {
    if (!months_.values[time.month()]) {
      time = absl::CivilMonth(time) + 1;
    } else if (!has_day(absl::CivilDay(time))) {
      time = absl::CivilDay(time) + 1;
    } else if (!hours_.values[time.hour()]) {
      time = absl::CivilHour(time) + 1;
    } else if (!minutes_.values[time.minute()]) {
      ++time;
    } else {
      return time;
    }
  }
  return std::nullopt;
}

}  // namespace poold::cron
