#include "runnel/training/tables/survey.h"

#include <absl/strings/ascii.h>
#include <re2/re2.h>

namespace runnel::trees {
namespace {

// With fewer different words beside numbers, they may as well be ways to say "missing".
constexpr int64_t kLeastCategories = 3;
// With more different numbers, their order is too much to lose for a word or two.
constexpr int64_t kMostCodes = 30;
// With so few, even a word that comes once is one more code.
constexpr int64_t kFewCodes = 10;
// Fewer words such as "A17" among numbers may be slips of the hand.
constexpr int64_t kLeastIdentifiers = 10;

bool MayMeanMissing(std::string_view word) {
  static const LazyRE2 kPattern = {
      R"((?i)[[:punct:]\s–—]*|#.*|n\.?[ad]\.?|n/d|nil|none|unk|unknown|missing|tb[ad]|error|not .*)"};
  return RE2::FullMatch(word, *kPattern);
}

// Such as "C536379", "A/5 21171" or "02134-1234", but not "<5" or "12 kg".
bool IsIdentifier(std::string_view word, bool among_fractions) {
  static const LazyRE2 kLetterFirst = {R"([A-Za-z][\w ./-]*\d[\w ./-]*)"};
  static const LazyRE2 kDigitFirst = {R"(\d[\w ./-]*[A-Za-z/-][\w ./-]*|\d[A-Za-z])"};
  if (RE2::FullMatch(word, *kLetterFirst)) return true;
  const std::optional<std::string_view> suffix = SuffixOfNumber(word);
  return !among_fractions && RE2::FullMatch(word, *kDigitFirst) && !(suffix && IsUnit(*suffix));
}

bool NamesIdentifiers(std::string_view column) {
  static const LazyRE2 kPattern = {
      R"((?i:(.*[ ._-])?(id|code|zip|zipcode|postcode))|.*[a-z]I[Dd])"};
  return RE2::FullMatch(column, *kPattern);
}

}  // namespace

ColumnSurvey::ColumnSurvey(const ColumnRequest& request, char decimal)
    : request_(request),
      decimal_(decimal),
      is_needed_(request.kind != ColumnRequest::kText && request.kind != ColumnRequest::kIgnored &&
                 request.format.kind < ColumnFormat::kDates) {}

ColumnSurvey::Cell ColumnSurvey::SeeWithCare(std::string_view cell, int64_t line) {
  if (IsMissing(cell, request_.format.missing)) return {kMissing};
  const std::optional<double> with_point =
      decimal_ == ',' ? std::nullopt : ParseNumber(cell, '.', request_.format);
  std::optional<double> with_comma;
  // Once a point is proven, only what fails with one needs another look.
  if (decimal_ != '.' && !(with_point && readings_.only[0].exists())) {
    const auto is_mark = [](char c) { return c == '.' || c == ','; };
    with_comma = decimal_ == ',' || std::ranges::any_of(cell, is_mark)
                     ? ParseNumber(cell, ',', request_.format)
                     : with_point;
  }
  if (!with_point && !with_comma) {
    ++words_;
    if (first_words_.size() <= kMostStrays)
      ++first_words_.try_emplace(cell, Word{line, 0}).first->second.rows;
    return {kWord};
  }
  Count(with_point.value_or(with_comma.value_or(0)), /*may_have_fraction=*/true);
  if (Occurrence* const occurrence = readings_.For(with_point, with_comma);
      occurrence != nullptr && !occurrence->exists())
    *occurrence = {"line", line, request_.name, std::string(cell)};
  return {kNumber, with_point.value_or(NAN), with_comma.value_or(NAN)};
}

void ColumnSurvey::SeeAgain(std::string_view cell, Sort sort) {
  numbers_ += sort == kNumber ? 1 : 0;
  if (sort != kWord) return;
  ++words_;
  if (first_words_.size() <= kMostStrays) ++first_words_[cell].rows;
}

bool ColumnSurvey::HoldsCategories() const {
  if (words_ > numbers_ && std::ssize(first_words_) >= kLeastCategories) return true;
  int64_t codes = 0;
  bool has_repeated_code = false;
  int64_t identifiers = 0;
  int64_t lettered = 0;
  for (const auto& [text, word] : first_words_) {
    if (MayMeanMissing(text)) continue;
    ++codes;
    has_repeated_code |= word.rows > 1;
    if (!IsIdentifier(text, has_fractions_)) continue;
    ++identifiers;
    lettered += absl::ascii_isalpha(text[0]) && !has_fractions_ ? 1 : 0;
  }
  const auto different_numbers = static_cast<int64_t>(hashes_.count());
  const bool has_code = has_repeated_code || (codes > 0 && different_numbers <= kFewCodes);
  const bool are_codes =
      different_numbers <= kMostCodes &&
      ((has_code && numbers_ >= 3 * different_numbers) || (codes >= 2 && words_ >= numbers_));
  const bool are_identifiers = (identifiers >= kLeastIdentifiers && 100 * words_ >= numbers_) ||
                               (identifiers >= kLeastCategories && 10 * words_ >= numbers_) ||
                               lettered >= kLeastCategories ||
                               (codes > 0 && NamesIdentifiers(request_.name));
  return are_codes || are_identifiers;
}

StatusOr<bool> ColumnSurvey::HoldsNumbers() const {
  if (!is_needed_) return false;
  if (words_ == 0) return true;
  if (numbers_ == 0 && request_.format.kind != ColumnFormat::kNumbers) return false;
  if (request_.kind == ColumnRequest::kAny && HoldsCategories()) return false;
  std::vector<Occurrence> strays;
  strays.reserve(first_words_.size());
  for (const auto& [text, word] : first_words_)
    strays.push_back({"line", word.line, request_.name, text});
  std::ranges::sort(strays, {}, &Occurrence::line);
  return StraysError(strays, "a number", request_);
}

}  // namespace runnel::trees
