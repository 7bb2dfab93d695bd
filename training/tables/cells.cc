#include "runnel/training/tables/cells.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <utf8proc.h>

#include "runnel/trees/categories.h"

namespace runnel::trees {
namespace {

constexpr std::string_view kNoBreakSpace = "\u00A0";
// No number is longer.
constexpr size_t kLongestValue = 100;

std::string_view WithoutSpaces(std::string_view text) {
  do {
    text = absl::StripAsciiWhitespace(text);
  } while (absl::ConsumePrefix(&text, kNoBreakSpace) || absl::ConsumeSuffix(&text, kNoBreakSpace));
  return text;
}

std::optional<double> ParsePlain(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (end != text.end() || error != std::errc() || std::isnan(value)) return std::nullopt;
  return value;
}

// Whether `digits` are such as "12 345 678", with any of the marks between the groups.
bool IsInThousands(std::string_view digits, std::string_view marks) {
  if (digits.empty() || digits[0] == '0' || digits.size() % 4 == 0) return false;
  for (size_t i = 0; i < digits.size(); ++i) {
    const bool is_mark = (digits.size() - i) % 4 == 0;
    if (is_mark ? marks.find(digits[i]) == std::string_view::npos : !absl::ascii_isdigit(digits[i]))
      return false;
  }
  return true;
}

std::optional<double> ParseDecorated(std::string_view cell, char decimal) {
  const std::string simpler = absl::StrReplaceAll(cell, {{kNoBreakSpace, " "},
                                                         {"\u202F", " "},
                                                         {"\u2019", "'"},
                                                         {"\u2212", "-"},
                                                         {"$", ""},
                                                         {"€", ""},
                                                         {"£", ""},
                                                         {"¥", ""}});
  std::string_view text = WithoutSpaces(simpler);
  const bool is_in_parentheses = text.size() > 2 && text.starts_with('(') && text.ends_with(')');
  if (is_in_parentheses) text = text.substr(1, text.size() - 2);
  const bool is_percentage = absl::ConsumeSuffix(&text, "%");
  const bool is_negative = is_in_parentheses || absl::ConsumePrefix(&text, "-");
  if (!is_negative) absl::ConsumePrefix(&text, "+");
  text = WithoutSpaces(text);

  const std::string_view marks = decimal == '.' ? ", '" : ". '";
  std::string whole(text.substr(0, text.find(decimal)));
  const std::string_view fraction = text.substr(std::min(whole.size() + 1, text.size()));
  const bool has_fraction = whole.size() < text.size();
  if (whole.starts_with('-')) return std::nullopt;
  if (whole.find_first_of(marks) != std::string::npos) {
    if (!IsInThousands(whole, marks)) return std::nullopt;
    std::erase_if(whole, [](char c) { return !absl::ascii_isdigit(c); });
  }
  const std::optional<double> value =
      ParsePlain(absl::StrCat(whole, has_fraction ? "." : "", fraction));
  if (!value) return std::nullopt;
  return (is_negative ? -*value : *value) / (is_percentage ? 100 : 1);
}

}  // namespace

std::string_view TrimmedWithCare(std::string_view cell) {
  const std::string_view text = WithoutSpaces(cell);
  const bool has_hidden_quotes =
      text.data() != cell.data() && text.size() > 1 && text.starts_with('"') && text.ends_with('"');
  return has_hidden_quotes ? WithoutSpaces(text.substr(1, text.size() - 2)) : text;
}

bool IsUtf8(std::string_view text) {
  return utf8proc_decompose(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                            std::ssize(text), nullptr, 0, UTF8PROC_STABLE) >= 0;
}

bool IsAmong(std::string_view cell, const std::vector<std::string>& words) {
  return std::ranges::any_of(
      words, [&](const std::string& word) { return absl::EqualsIgnoreCase(cell, word); });
}

bool IsMissing(std::string_view cell, const std::vector<std::string>& more_words) {
  const auto matches = [&](std::string_view word) {
    return cell.size() == word.size() && absl::EqualsIgnoreCase(cell, word);
  };
  return cell.empty() ||
         (!absl::ascii_isdigit(cell.back()) && std::ranges::any_of(kMissingWords, matches)) ||
         std::ranges::any_of(more_words, matches);
}

std::optional<double> ParseNumber(std::string_view cell, char decimal) {
  if (decimal == '.' || cell.find('.') == std::string_view::npos) {
    if (const std::optional<double> plain = ParsePlain(cell)) return plain;
  }
  const bool may_be_one =
      !cell.empty() && cell.size() <= kLongestValue && !absl::ascii_isalpha(cell[0]);
  return may_be_one ? ParseDecorated(cell, decimal) : std::nullopt;
}

std::optional<double> ParseNumber(std::string_view cell, char decimal, const ColumnFormat& format) {
  const std::optional<double> number = ParseNumber(cell, decimal);
  if (number || format.kind != ColumnFormat::kNumbers) return number;
  if (absl::EqualsIgnoreCase(cell, "true")) return 1;
  if (absl::EqualsIgnoreCase(cell, "false")) return 0;
  return std::nullopt;
}

std::optional<std::string_view> SuffixOfNumber(std::string_view cell) {
  // The digit of "m2" is not the number's.
  const size_t last = cell.substr(0, cell.size() - 1).find_last_of("0123456789");
  if (last == std::string_view::npos) return std::nullopt;
  const std::string_view number = cell.substr(0, last + 1);
  const std::string_view word = WithoutSpaces(cell.substr(last + 1));
  if (word.empty() || absl::ascii_isdigit(word[0]) ||
      (word.find(' ') != std::string_view::npos && !IsUnit(word)) ||
      !(ParseNumber(number, '.') || ParseNumber(number, ',')))
    return std::nullopt;
  return cell.substr(last + 1);
}

bool IsUnit(std::string_view suffix) {
  static const auto* const kUnits = new absl::flat_hash_set<std::string_view>(absl::StrSplit(
      "mm,cm,m,km,in,inch,ft,feet,yd,mi,mile,meter,metre,m2,m²,m3,m³,km2,km²,sqft,sq ft,sqm,ha,"
      "acre,µg,mg,g,kg,t,oz,lb,ton,ml,cl,l,cc,gal,mph,km/h,kmh,kph,m/s,mpg,kmpl,rpm,hp,bhp,w,kw,mw,"
      "kwh,mwh,mah,v,hz,khz,mhz,ghz,kb,mb,gb,tb,kib,mib,gib,°,°c,°f,kcal,cal,psi,bar,hpa,kpa,ppm,"
      "px,k,bn,usd,eur,gbp,chf,kr,day,week,month,year,yr",
      ','));
  const std::string lower = absl::AsciiStrToLower(WithoutSpaces(suffix));
  const std::string_view unit = absl::StripSuffix(lower, ".");
  return kUnits->contains(unit) || kUnits->contains(absl::StripSuffix(unit, "s"));
}

}  // namespace runnel::trees
