#include "runnel/trees/names.h"

#include <algorithm>
#include <numeric>

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <utf8proc.h>

#include "runnel/core/base/errors.h"

namespace runnel::trees {
namespace {

constexpr size_t kMostListed = 20;
constexpr size_t kLongestCompared = 64;

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced =
          diagonal + (absl::ascii_tolower(letter) == absl::ascii_tolower(b[j - 1]) ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

struct Parameter {
  std::string name;
  // False if TensorFlow would leave in it what Python does not allow, such as the "²" of "m²".
  bool is_valid = true;
};

// What is no letter or digit becomes "_", as in TensorFlow.
Parameter ParameterFor(std::string_view key) {
  Parameter parameter;
  while (!key.empty()) {
    utf8proc_int32_t code = 0;
    const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(key.data()),
                                       std::ssize(key), &code);
    const std::string_view category = size > 0 ? utf8proc_category_string(code) : "No";
    const bool is_letter = category[0] == 'L';
    if (parameter.name.empty() && !is_letter) parameter.name = "arg_";
    parameter.name += is_letter || category == "Nd" || category == "Nl" ? key.substr(0, size) : "_";
    parameter.is_valid &= category != "No";
    key.remove_prefix(std::max<utf8proc_ssize_t>(size, 1));
  }
  return parameter;
}

}  // namespace

NameIndex::NameIndex(std::vector<std::string> names) : names_(std::move(names)) {
  for (int i = 0; i < std::ssize(names_); ++i) {
    exact_.emplace(names_[i], i);
    const auto [place, is_new] = in_lower_case_.try_emplace(absl::AsciiStrToLower(names_[i]), i);
    if (!is_new) place->second = -1;
    if (names_[i].find(' ') == std::string::npos) continue;
    const auto [joined, is_first] =
        with_underscores_.try_emplace(absl::StrReplaceAll(place->first, {{" ", "_"}}), i);
    if (!is_first) joined->second = -1;
  }
}

int NameIndex::Find(std::string_view name) const {
  if (const auto found = exact_.find(name); found != exact_.end()) return found->second;
  const std::string lower = absl::AsciiStrToLower(name);
  for (const auto* const places : {&in_lower_case_, &with_underscores_}) {
    if (const auto found = places->find(lower); found != places->end()) return found->second;
  }
  return -1;
}

std::string NameIndex::Suggestion(const std::string& name) const {
  const auto distance = [&](std::string_view other) {
    return EditDistance(std::string_view(name).substr(0, kLongestCompared),
                        other.substr(0, kLongestCompared));
  };
  const auto nearest = std::ranges::min_element(names_, {}, distance);
  const bool is_near = nearest != names_.end() &&
                       distance(*nearest) <= std::min(name.size() - 1, 2 + name.size() / 5);
  return is_near ? absl::StrCat(" (did you mean '", *nearest, "'?)") : "";
}

StatusOr<std::vector<int>> NameIndex::FindColumns(std::span<const std::string> wanted) const {
  std::vector<int> places;
  std::vector<std::string> absent;
  for (const std::string& name : wanted) {
    if (places.emplace_back(Find(name)) >= 0 || absent.size() > kMostListed) continue;
    absent.push_back(absent.size() < kMostListed ? absl::StrCat("'", name, "'", Suggestion(name))
                                                 : "others");
  }
  if (absent.empty()) return places;
  return InvalidArgument(
      "there is no column ", absl::StrJoin(absent, " or "), "; the columns are: ",
      absl::StrJoin(std::span(names_).first(std::min(names_.size(), kMostListed)), ", "),
      names_.size() > kMostListed ? ", ..." : "");
}

std::vector<std::string> SignatureKeys(std::span<const std::string> names) {
  // Python's keywords, and the first parameter of the call.
  absl::flat_hash_set<std::string> taken = absl::StrSplit(
      " False None True and as assert async await break class continue def del elif else except "
      "finally for from global if import in is lambda nonlocal not or pass raise return try while "
      "with yield self",
      ' ');
  std::vector<std::string> keys(names.size());
  // A name that is a parameter as it stands has the first claim on that.
  for (const bool as_it_stands : {true, false}) {
    for (size_t i = 0; i < names.size(); ++i) {
      const Parameter parameter = ParameterFor(names[i]);
      if ((parameter.name == names[i]) == as_it_stands && parameter.is_valid &&
          taken.insert(parameter.name).second)
        keys[i] = names[i];
    }
  }
  absl::flat_hash_map<std::string, int> last_numbers;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!keys[i].empty()) continue;
    const std::string stem = names[i].empty() ? "arg" : ParameterFor(names[i]).name;
    for (keys[i] = stem; !taken.insert(keys[i]).second;)
      keys[i] = absl::StrCat(stem, "_", ++last_numbers[stem]);
  }
  return keys;
}

}  // namespace runnel::trees
