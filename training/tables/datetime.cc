#include "runnel/training/tables/datetime.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <span>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>
#include <absl/time/time.h>
#include <re2/re2.h>

namespace runnel::trees {
namespace {

using Formats = std::span<const std::string_view>;

// No date or duration is longer.
constexpr size_t kLongestValue = 100;
constexpr absl::CivilDay kEpoch(1970, 1, 1);

// A year has four digits, or else two, at the end.
constexpr std::string_view kDays[] = {"%E4Y-%m-%d", "%E4Y/%m/%d", "%E4Y.%m.%d",  "%d %b %E4Y",
                                      "%d-%b-%E4Y", "%d-%b-%y",   "%b %d, %E4Y", "%b %d %E4Y"};
constexpr std::string_view kDayFirst[] = {"%d/%m/%E4Y", "%d.%m.%E4Y", "%d-%m-%E4Y", "%d/%m/%y"};
constexpr std::string_view kMonthFirst[] = {"%m/%d/%E4Y", "%m-%d-%E4Y", "%m/%d/%y"};
constexpr std::string_view kLenientDays[] = {"%E4Y-%m", "%E4Y/%m", "%m/%E4Y", "%E4Y %b",
                                             "%E4Y-%b", "%b %E4Y", "%b-%E4Y", "%d %b %y"};
constexpr std::string_view kLenientDayFirst[] = {"%d.%m.%y"};

bool HasForm(std::string_view text, std::string_view format, absl::Time& moment) {
  return absl::ParseTime(format, text, &moment, nullptr) &&
         absl::AbsDuration(moment - absl::UnixEpoch()) < absl::InfiniteDuration();
}

std::optional<double> SecondsOfDay(std::string_view text) {
  absl::ConsumeSuffix(&text, " UTC");
  for (const std::string_view format : {"%H:%M:%E*S", "%H:%M", "%H:%M:%E*S %Ez", "%H:%M %Ez",
                                        "%I:%M %p", "%I:%M:%E*S %p", "%I %p"}) {
    if (absl::Time moment; HasForm(text, format, moment))
      return absl::ToDoubleSeconds(moment - absl::UnixEpoch());
  }
  return std::nullopt;
}

// Spells 20240315, "2024 Q1" and "Q1 2024" in the usual way.
std::string Respelled(std::string_view text) {
  static const LazyRE2 kCompact = {R"((\d{4})(\d\d)(\d\d)(?:\.0)?)"};
  static const LazyRE2 kYearFirst = {R"((\d{4})[ -]?[Qq]([1-4]))"};
  static const LazyRE2 kYearLast = {R"([Qq]([1-4])[ -](\d{4}))"};
  std::string year;
  int part = 0;
  int day = 0;
  if (RE2::FullMatch(text, *kCompact, &year, &part, &day))
    return absl::StrCat(year, "-", part, "-", day);
  if (RE2::FullMatch(text, *kYearFirst, &year, &part) ||
      RE2::FullMatch(text, *kYearLast, &part, &year))
    return absl::StrCat(year, "-", 3 * part - 2, "-1");
  return std::string(text);
}

// Hours may be past 23, and 3:45.2 can only be minutes and seconds.
std::optional<double> ParseClock(std::string_view text, bool minutes_first) {
  static const LazyRE2 kClock = {R"((\d{1,9}):([0-5]\d)(?::([0-5]\d))?(?:[.,](\d+))?)"};
  double first = 0;
  double second = 0;
  std::optional<double> third;
  std::string_view digits;
  if (!RE2::FullMatch(text, *kClock, &first, &second, &third, &digits)) return std::nullopt;
  double fraction = 0;
  for (const char digit : std::views::reverse(digits)) fraction = (fraction + (digit - '0')) / 10;
  if (!third && (minutes_first || !digits.empty())) return 60 * first + second + fraction;
  return 3600 * first + 60 * second + third.value_or(0) + fraction;
}

std::optional<double> SecondsIn(std::string_view unit) {
  static constexpr std::pair<std::string_view, double> kUnits[] = {
      {"ns", 1e-9},   {"us", 1e-6},  {"µs", 1e-6},    {"ms", 1e-3},     {"s", 1},    {"sec", 1},
      {"second", 1},  {"m", 60},     {"min", 60},     {"minute", 60},   {"h", 3600}, {"hr", 3600},
      {"hour", 3600}, {"d", 86'400}, {"day", 86'400}, {"week", 604'800}};
  // A capital alone, as in the seat 12D, is none.
  const std::string lower = unit.size() > 2 ? absl::AsciiStrToLower(unit) : std::string(unit);
  for (const auto& [name, seconds] : kUnits) {
    if (lower == name || (name.size() > 1 && lower == absl::StrCat(name, "s"))) return seconds;
  }
  return std::nullopt;
}

std::optional<double> ParseIsoDuration(std::string_view text) {
  static const LazyRE2 kIso = {R"(P(?:(\d+)D)?T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)"};
  std::optional<double> days;
  std::optional<double> hours;
  std::optional<double> minutes;
  std::optional<double> seconds;
  if (text == "PT" || !RE2::FullMatch(text.ends_with('D') ? absl::StrCat(text, "T") : text, *kIso,
                                      &days, &hours, &minutes, &seconds))
    return std::nullopt;
  return kSecondsPerDay * days.value_or(0) + 3600 * hours.value_or(0) + 60 * minutes.value_or(0) +
         seconds.value_or(0);
}

}  // namespace

std::optional<double> DateParser::ParseDay(std::string_view text) const {
  // The library would take "March 2024" for the 2nd of March in the year 024.
  static const LazyRE2 kMonthAndYear = {R"([A-Za-z]+ ?\d+)"};
  const std::string spelled = is_lenient_ ? Respelled(text) : std::string(text);
  for (const Formats formats :
       {RE2::FullMatch(text, *kMonthAndYear) ? Formats() : Formats(kDays),
        day_first_ ? Formats(kDayFirst) : Formats(kMonthFirst),
        is_lenient_ ? Formats(kLenientDays) : Formats(),
        is_lenient_ && day_first_ ? Formats(kLenientDayFirst) : Formats()}) {
    for (const std::string_view format : formats) {
      absl::Time moment;
      if (!HasForm(spelled, format, moment)) continue;
      const absl::CivilDay day = absl::ToCivilDay(moment, absl::UTCTimeZone());
      const int64_t year = format.ends_with("%y")
                               ? first_year_ + ((day.year() - first_year_) % 100 + 100) % 100
                               : day.year();
      return absl::CivilDay(year, day.month(), day.day()) - kEpoch;
    }
  }
  return std::nullopt;
}

std::optional<double> DateParser::Parse(std::string_view cell) {
  if (cell.size() < 6 || cell.size() > kLongestValue) return std::nullopt;
  const size_t colon = cell.find(':');
  if (colon == std::string_view::npos) return ParseDay(cell);
  const size_t gap = cell.find_last_of(" T", colon);
  if (gap == std::string_view::npos) return std::nullopt;
  const auto [day, is_new] = days_.try_emplace(
      absl::StripSuffix(absl::StripTrailingAsciiWhitespace(cell.substr(0, gap)), ","));
  if (is_new) day->second = ParseDay(day->first);
  const std::optional<double> days = day->second;
  const std::optional<double> seconds = days ? SecondsOfDay(cell.substr(gap + 1)) : std::nullopt;
  if (!days || !seconds) return std::nullopt;
  return (*days * kSecondsPerDay + *seconds) / kSecondsPerDay;
}

int YearOf(double days) {
  constexpr double kFarthest = 1e9;
  return static_cast<int>(
      (kEpoch + static_cast<int64_t>(std::floor(std::clamp(days, -kFarthest, kFarthest)))).year());
}

std::optional<double> ParseTime(std::string_view cell, bool minutes_first) {
  static const LazyRE2 kPart = {R"((\d+(?:\.\d+)?) ?([A-Za-zµ]+),? *)"};
  if (cell.empty() || cell.size() > kLongestValue) return std::nullopt;
  if (cell == "0") return 0;
  std::string_view rest = cell;
  const double sign = absl::ConsumePrefix(&rest, "-") ? -1 : 1;
  if (const auto whole =
          rest.starts_with('P') ? ParseIsoDuration(rest) : ParseClock(rest, minutes_first))
    return sign * *whole;
  double sum = 0;
  double count = 0;
  int parts = 0;
  for (std::string_view unit; RE2::Consume(&rest, *kPart, &count, &unit); ++parts) {
    const std::optional<double> seconds = SecondsIn(unit);
    if (!seconds) return SecondsOfDay(cell);
    sum += sign * count * *seconds;
  }
  if (parts == 0) return SecondsOfDay(cell);
  if (rest.empty()) return sum;
  // Python and pandas write an hour below zero as "-1 days +23:00:00".
  const std::optional<double> clock = ParseClock(absl::StripPrefix(rest, "+"), false);
  return clock ? std::optional(sum + *clock) : std::nullopt;
}

}  // namespace runnel::trees
