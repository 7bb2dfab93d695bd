#include "runnel/trees/categories.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <deque>
#include <memory>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>
#include <re2/re2.h>
#include <utf8proc.h>

namespace runnel::trees {
namespace {

constexpr std::string_view kDigits = "0123456789";

bool MayBeNumber(std::string_view text) {
  return !text.empty() && text[0] != 'e' &&
         text.find_first_not_of("0123456789+-.,e") == std::string_view::npos;
}

bool IsAscii(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isascii); }

// What is not UTF-8 stays as it is.
std::string Normalized(std::string_view text, utf8proc_option_t form,
                       utf8proc_custom_func change = nullptr) {
  if (IsAscii(text)) return std::string(text);
  utf8proc_uint8_t* bytes = nullptr;
  const auto size = utf8proc_map_custom(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                        std::ssize(text), &bytes, form, change, nullptr);
  const std::unique_ptr<void, void (*)(void*)> owner(bytes, std::free);
  return size < 0 ? std::string(text) : std::string(reinterpret_cast<const char*>(bytes), size);
}

std::string_view WithoutZeroFraction(std::string_view text) {
  const size_t point = text.find_first_not_of(kDigits, text.starts_with('-') ? 1 : 0);
  const bool has_one = point != std::string_view::npos && point > 0 && text[point] == '.' &&
                       text.find_last_not_of('0') == point;
  return has_one ? text.substr(0, point) : text;
}

}  // namespace

std::string KeyOfCategory(std::string_view text) {
  static const LazyRE2 kExponent = {kWithExponent};
  static const auto* const kPatterns = [] {
    auto* const patterns = new std::deque<RE2>;
    for (const auto& [pattern, rewrite] : kKeyRewrites) patterns->emplace_back(pattern);
    return patterns;
  }();
  std::string key = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  if (!IsAscii(key)) {
    return Normalized(key, UTF8PROC_COMPOSE,
                      [](utf8proc_int32_t code, void*) { return utf8proc_tolower(code); });
  }
  const bool is_plain = key.find_first_not_of(kDigits) == std::string::npos && key[0] != '0';
  if (is_plain || !MayBeNumber(key)) return key;
  if (double value = 0; RE2::FullMatch(key, *kExponent) && absl::SimpleAtod(key, &value))
    key = absl::StrFormat("%.*f", kKeyDecimals, value);
  for (size_t i = 0; i < kPatterns->size(); ++i)
    RE2::Replace(&key, (*kPatterns)[i], kKeyRewrites[i].second);
  return key;
}

std::string Decomposed(std::string_view text) { return Normalized(text, UTF8PROC_DECOMPOSE); }

CategoryIndex::CategoryIndex(const std::vector<std::string>& names) : names_(names) {
  for (int i = 0; i < std::ssize(names); ++i) by_name_.emplace(names[i], i);
  for (const std::string_view word : kMissingWords) by_name_.emplace(word, -1);
}

int CategoryIndex::Find(std::string_view text) {
  if (const auto found = by_name_.find(text); found != by_name_.end()) return found->second;
  if (names_.empty()) return -1;
  const auto found = by_key().find(KeyOfCategory(text));
  return found == by_key_.end() ? -1 : found->second;
}

const absl::flat_hash_map<std::string, int>& CategoryIndex::by_key() {
  if (!by_key_.empty()) return by_key_;
  for (int i = 0; i < std::ssize(names_); ++i) {
    const auto [place, is_new] = by_key_.try_emplace(KeyOfCategory(names_[i]), i);
    if (is_new) continue;
    const auto plain = by_name_.find(place->first);
    place->second = plain != by_name_.end() && MayBeNumber(place->first) ? plain->second : -1;
  }
  return by_key_;
}

std::vector<CategoryCount> CountCategories(const Column& column) {
  std::vector<int64_t> rows(column.categories.size());
  for (const float value : column.values) {
    if (!std::isnan(value)) ++rows[static_cast<size_t>(value)];
  }
  std::vector<CategoryCount> counts;
  absl::flat_hash_map<std::string, size_t> places;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i] == 0) continue;
    const std::string_view name = column.categories[i];
    const auto [place, is_new] =
        places.try_emplace(Decomposed(WithoutZeroFraction(name)), counts.size());
    if (is_new) counts.push_back({name, 0});
    CategoryCount& count = counts[place->second];
    count = {name.size() < count.name.size() ? name : count.name, count.rows + rows[i]};
  }
  return counts;
}

}  // namespace runnel::trees
