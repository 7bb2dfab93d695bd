#include "runnel/training/tables/text_column.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <re2/re2.h>

#include "runnel/core/base/errors.h"
#include "runnel/training/tables/cells.h"
#include "runnel/training/tables/datetime.h"
#include "runnel/training/tables/number_column.h"
#include "runnel/trees/categories.h"

namespace runnel::trees {
namespace {

// A float holds a place up to this.
constexpr size_t kMostTexts = 1 << 24;
// So many tell what a column is likely to hold.
constexpr size_t kSampleSize = 20;
// With fewer different ones, texts such as "36 months" serve as well as categories.
constexpr size_t kLeastAmounts = 10;

bool IsUsualWord(std::string_view text) { return std::ranges::count(kMissingWords, text) > 0; }

}  // namespace

TextColumn::TextColumn(const ColumnRequest& request, std::string_view unit, int64_t rows)
    : request_(request), unit_(unit), format_(request.format) {
  rows_.reserve(rows);
}

size_t TextColumn::Add(std::string_view cell, int64_t line) {
  const auto [place, is_new] = places_.try_emplace(cell, static_cast<float>(spellings_.size()));
  if (is_new) {
    spellings_.emplace_back(cell);
    first_lines_.push_back(line);
  }
  rows_.push_back(place->second);
  return static_cast<size_t>(place->second);
}

Occurrence TextColumn::OccurrenceOf(const Text& text) const {
  return {unit_, text.first_line, request_.name, std::string(text.spelling)};
}

std::vector<TextColumn::Text> TextColumn::TextsWhere(
    FunctionRef<bool(std::string_view)> is_missing) const {
  std::vector<Text> texts;
  for (size_t id = 0; id < spellings_.size(); ++id) {
    if (!is_missing(spellings_[id])) texts.push_back({spellings_[id], first_lines_[id], id});
  }
  return texts;
}

bool TextColumn::MostlyParse(Parser parse) const {
  const auto some = std::span(texts_).first(std::min(texts_.size(), kSampleSize));
  const auto parses = [&](const Text& text) {
    return parse(text.spelling, false) || parse(text.spelling, true);
  };
  return !some.empty() && 2 * std::ranges::count_if(some, parses) >= std::ssize(some);
}

std::vector<Occurrence> TextColumn::ParseAll(Parser parse) {
  std::vector<Occurrence> strays;
  readings_ = {};
  for (Text& text : texts_) {
    for (const int i : {0, 1}) text.values[i] = parse(text.spelling, i == 1);
    if (!text.values[0] && !text.values[1]) {
      strays.push_back(OccurrenceOf(text));
    } else if (Occurrence* const occurrence = readings_.For(text.values[0], text.values[1]);
               occurrence != nullptr && !occurrence->exists()) {
      *occurrence = OccurrenceOf(text);
    }
  }
  return strays;
}

bool TextColumn::TakeAsDates(const TableOptions& options, Problems& problems) {
  const auto parser = [&](bool is_lenient) {
    return [parsers = std::array{DateParser(true, format_.first_year, is_lenient),
                                 DateParser(false, format_.first_year, is_lenient)}](
               std::string_view text, bool month_first) mutable {
      return parsers[month_first ? 1 : 0].Parse(text);
    };
  };
  auto strict = parser(false);
  auto lenient = parser(true);
  const bool is_sure = format_.kind == ColumnFormat::kDates ||
                       MostlyParse([&](std::string_view text, bool i) { return strict(text, i); });
  if (!is_sure && !MostlyParse([&](std::string_view text, bool i) { return lenient(text, i); }))
    return false;
  const std::vector<Occurrence> strays = ParseAll([&](std::string_view text, bool month_first) {
    return options.date_order == (month_first ? "dmy" : "mdy") ? std::nullopt
                                                               : lenient(text, month_first);
  });
  if (!strays.empty() && !is_sure) return false;
  if (!strays.empty()) problems.Add(StraysError(strays, "a date", request_));
  format_.kind = ColumnFormat::kDates;
  return true;
}

bool TextColumn::TakeAsTimes(Problems& problems) {
  static const LazyRE2 kMetres = {R"([\d.]+ ?m|0)"};
  const auto parse = [](std::string_view text, bool minutes_first) {
    return ParseTime(text, minutes_first);
  };
  const auto is_length = [](const Text& text) { return RE2::FullMatch(text.spelling, *kMetres); };
  const bool is_sure = format_.kind == ColumnFormat::kTimes;
  if (!is_sure && (!MostlyParse(parse) || std::ranges::all_of(texts_, is_length))) return false;
  const std::vector<Occurrence> strays = ParseAll(parse);
  if (!strays.empty()) {
    const size_t times = texts_.size() - strays.size();
    if (!is_sure && (times < kLeastAmounts || times < 4 * strays.size())) return false;
    problems.Add(StraysError(strays, "a time or a duration", request_));
  }
  format_.kind = ColumnFormat::kTimes;
  if (!readings_.either.exists() || !format_.order.empty()) return true;
  // 59:30 is a race time, which may go on to 1:02:03, unless 60:30 shows that they count hours.
  // One such as 3:45.2 settles it.
  static const LazyRE2 kWithFraction = {R"(\d+:\d\d[.,]\d+)"};
  bool has_fraction = false;
  double longest = 0;
  for (const Text& text : texts_) {
    if (text.values[0] != text.values[1]) longest = std::max(longest, text.values[1].value_or(0));
    has_fraction = has_fraction || RE2::FullMatch(text.spelling, *kWithFraction);
  }
  format_.order = has_fraction || (longest >= 25 * 60 && longest < 60 * 60) ? "ms" : "hm";
  return true;
}

// Only Parquet has numbers as text.
void TextColumn::TakeAsNumbers(const TableOptions& options, Problems& problems) {
  const std::vector<Occurrence> strays = ParseAll([&](std::string_view text, bool has_comma) {
    const char decimal = has_comma ? ',' : '.';
    return options.decimal == 0 || options.decimal == decimal
               ? ParseNumber(text, decimal, request_.format)
               : std::nullopt;
  });
  if (!strays.empty()) problems.Add(StraysError(strays, "a number", request_));
  format_.kind = ColumnFormat::kNumbers;
}

// "12 kg" and "3 apples" are amounts, but "12 Elm Street", "12A" and "2002 Jan" are not.
Status TextColumn::CheckForUnits() const {
  const Text* first = nullptr;
  std::string_view first_suffix;
  size_t amounts = 0;
  bool are_known = true;
  bool are_alike = true;
  bool has_fraction = false;
  for (const Text& text : texts_) {
    if (ParseNumber(text.spelling, '.') || ParseNumber(text.spelling, ',')) continue;
    const std::optional<std::string_view> suffix = SuffixOfNumber(text.spelling);
    if (!suffix) return OkStatus();
    if (amounts++ == 0) std::tie(first, first_suffix) = std::pair(&text, *suffix);
    are_known = are_known && IsUnit(*suffix);
    are_alike &= absl::StripSuffix(*suffix, "s") == absl::StripSuffix(first_suffix, "s");
    has_fraction |= text.spelling.find_first_of(".,") < text.spelling.size() - suffix->size();
  }
  if (amounts < kLeastAmounts) return OkStatus();
  const bool is_noun = first_suffix[0] == ' ' && !absl::ascii_isupper(first_suffix[1]);
  if (!are_known && !(are_alike && (is_noun || has_fraction))) return OkStatus();
  return InvalidArgument(
      OccurrenceOf(*first).ToString(),
      ", which is a number with a unit; remove the units, or give --categorical '", request_.name,
      "'");
}

Readings TextColumn::Examine(const TableOptions& options, Problems& problems) {
  places_ = {};
  if (spellings_.size() > kMostTexts) {
    problems.Add(ResourceExhausted("column '", request_.name,
                                   "' has over 2^24 different texts; leave it out with --ignore"));
    rows_.clear();
    spellings_.clear();
  }
  texts_ = TextsWhere([&](std::string_view text) { return IsMissing(text, format_.missing); });
  const auto odd = std::ranges::find_if_not(texts_, IsUtf8, &Text::spelling);
  if (odd != texts_.end()) {
    problems.Add(
        InvalidArgument(OccurrenceOf(*odd).place(),
                        " is not UTF-8; give the file's --encoding, such as windows-1252"));
  }
  const ColumnFormat::Kind known = format_.kind;
  const auto may_be = [&](ColumnFormat::Kind kind) {
    return request_.kind != ColumnRequest::kText &&
           (known == kind || known == ColumnFormat::kUnknown);
  };
  if (may_be(ColumnFormat::kDates) && TakeAsDates(options, problems)) return readings_;
  if (may_be(ColumnFormat::kTimes) && TakeAsTimes(problems)) return {};
  if (request_.kind == ColumnRequest::kNumbers) {
    TakeAsNumbers(options, problems);
    return {};
  }
  if (request_.kind == ColumnRequest::kAny) problems.Add(CheckForUnits());
  format_.kind = ColumnFormat::kText;
  return {};
}

// Among codes such as US and ZA, it is Namibia. And a label needs two classes.
bool TextColumn::IsNaACategory() const {
  static const LazyRE2 kCode = {"[A-Z]{1,5}"};
  const auto is_code = [](const Text& text) { return RE2::FullMatch(text.spelling, *kCode); };
  const auto is_pair = [](const Text& text) { return text.spelling.size() == 2; };
  return request_.format.kind == ColumnFormat::kUnknown &&
         ((!request_.may_be_missing && texts_.size() == 1) ||
          (std::ranges::any_of(texts_, is_pair) && std::ranges::all_of(texts_, is_code)));
}

Column TextColumn::FinishText(Problems& problems) {
  if (IsNaACategory() && std::ranges::count(spellings_, "NA") > 0)
    format_.not_missing.emplace_back("NA");
  std::vector<std::string> missing_keys(format_.missing.size());
  std::ranges::transform(format_.missing, missing_keys.begin(), KeyOfCategory);
  texts_ = TextsWhere([&](std::string_view text) {
    return text.empty() ||
           (IsUsualWord(text) && std::ranges::count(format_.not_missing, text) == 0) ||
           (!missing_keys.empty() && std::ranges::count(missing_keys, KeyOfCategory(text)) > 0);
  });
  if (texts_.empty()) format_.kind = ColumnFormat::kEmpty;
  Column column = {
      .name = request_.name, .values = std::move(rows_), .is_text = true, .format = format_};
  std::vector<float> places(spellings_.size(), NAN);
  for (const Text& text : texts_) {
    places[text.id] = static_cast<float>(column.categories.size());
    column.categories.push_back(std::move(spellings_[text.id]));
  }
  std::vector<int64_t> counts(spellings_.size());
  for (float& value : column.values) {
    ++counts[static_cast<size_t>(value)];
    value = places[static_cast<size_t>(value)];
  }
  for (size_t id = 0; id < places.size() && !request_.may_be_missing && !request_.drops_rows;
       ++id) {
    if (!std::isnan(places[id])) continue;
    const std::string& word = spellings_[id];
    const Status gap = GapError({unit_, first_lines_[id], request_.name, ""}, counts[id]);
    problems.Add(IsUsualWord(word) && !IsAmong(word, format_.missing)
                     ? InvalidArgument(gap.message(), "; if '", word,
                                       "' is a class, give --not-missing '", word, "'")
                     : gap);
  }
  if (const auto classes =
          request_.is_binary ? CountCategories(column) : std::vector<CategoryCount>();
      classes.size() > 2) {
    problems.Add(InvalidArgument("'", request_.name, "' has ", classes.size(),
                                 " classes, such as '", classes[0].name, "', '", classes[1].name,
                                 "', '", classes[2].name,
                                 "'; correct them, or give --objective multiclass"));
  }
  return column;
}

Column TextColumn::FinishNumbers(bool is_second_reading, Problems& problems) {
  std::vector<double> values(spellings_.size(), NAN);
  Rounding rounding;
  for (const Text& text : texts_) {
    // Whatever has no value is a problem already, and need not be a gap too.
    values[text.id] = text.values[is_second_reading ? 1 : 0].value_or(0);
    rounding.See(values[text.id]);
  }
  format_.is_precise |= rounding.matters();
  NumberColumn column(request_, format_, unit_, std::ssize(rows_));
  for (const float place : std::exchange(rows_, {}))
    column.Add(values[static_cast<size_t>(place)], first_lines_[static_cast<size_t>(place)]);
  return std::move(column).Finish(problems);
}

Column TextColumn::Finish(const Readings& dates, const TableOptions& options,
                          Problems& problems) && {
  if (format_.kind == ColumnFormat::kText) return FinishText(problems);
  if (format_.kind == ColumnFormat::kTimes) return FinishNumbers(format_.order == "ms", problems);
  const bool are_dates = format_.kind == ColumnFormat::kDates;
  // What the column itself tells comes first, then how it was read before, then the other columns.
  std::optional<bool> is_second;
  if (!are_dates) {
    if (format_.decimal != 0) is_second = format_.decimal == ',';
  } else if (!options.date_order.empty() || !format_.order.empty()) {
    is_second = (options.date_order.empty() ? format_.order : options.date_order) == "mdy";
  } else if (dates.only[0].exists() != dates.only[1].exists()) {
    is_second = dates.only[1].exists();
  }
  if (!is_second || readings_.is_told()) {
    const StatusOr<bool> told =
        readings_.IsSecond(are_dates ? "write the dates alike, and give --date-order dmy or mdy"
                                     : "give --decimal . or --decimal ,");
    problems.Add(told.status());
    if (told.ok() && readings_.is_told()) is_second = *told;
  }
  if (is_second && are_dates) format_.order = *is_second ? "mdy" : "dmy";
  return FinishNumbers(is_second.value_or(false), problems);
}

std::vector<Column> FinishTogether(std::vector<TextColumn> columns, const TableOptions& options,
                                   Problems& problems) {
  Readings dates;
  for (TextColumn& column : columns) dates.Merge(column.Examine(options, problems));
  std::vector<Column> finished;
  finished.reserve(columns.size());
  for (TextColumn& column : columns)
    finished.push_back(std::move(column).Finish(dates, options, problems));
  return finished;
}

}  // namespace runnel::trees
