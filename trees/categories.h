// When two texts are the same category.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "runnel/trees/table.h"

namespace runnel::trees {

// As programs spell a missing value. "Na" and "Null" are names.
inline constexpr std::string_view kMissingWords[] = {"NA",  "N/A", "n/a",  "#N/A", "<NA>", "NaN",
                                                     "nan", "NAN", "null", "NULL", "NaT",  "."};

// A text's key is the same in any letter case, with its accents composed or not, and for any
// spelling of a number: 7, 07, 7.0, 7e0. An export makes it with ops, so its steps are data. The
// text is stripped and put in lower case. If it matches the first pattern, its number is printed
// with that many decimals. Then come the rewrites. Other numbers stay text, since a double would
// merge long IDs.
inline constexpr const char* kWithExponent = R"(-?\d{1,9}(\.\d+)?e\+?\d\d?)";
inline constexpr int kKeyDecimals = 6;
inline constexpr std::pair<const char*, const char*> kKeyRewrites[] = {
    {R"(^\+?(-?)0*(\d+(?:[.,]\d*)?)$)", R"(\1\2)"},
    {R"(^(-?\d+),(\d\d?|\d{4,})$)", R"(\1.\2)"},
    {R"(^(-?\d+)(?:\.0*|(\.\d*[1-9])0*)$)", R"(\1\2)"}};

std::string KeyOfCategory(std::string_view text);

// Unicode's NFD. No op composes accents, so an export knows each key in both forms.
std::string Decomposed(std::string_view text);

// Finds a category as it is spelled or, failing that, by its key. It borrows the names.
class CategoryIndex {
 public:
  explicit CategoryIndex(const std::vector<std::string>& names);

  // Its place, or -1. A word for a missing value is found only as it is spelled.
  int Find(std::string_view text);

  const absl::flat_hash_map<std::string_view, int>& by_name() const { return by_name_; }
  // With -1 for a key that several share, unless one is a number that is spelled as the key is.
  const absl::flat_hash_map<std::string, int>& by_key();

 private:
  const std::vector<std::string>& names_;
  absl::flat_hash_map<std::string_view, int> by_name_;
  // Filled when it is first needed.
  absl::flat_hash_map<std::string, int> by_key_;
};

struct CategoryCount {
  std::string_view name;
  int64_t rows;
};

// Those that occur in a column of text. 7 and 7.0 are one, under the shorter name, and so are
// both forms of an accent. 07 and 7.10 may be other codes than 7 and 7.1, so they stay apart.
std::vector<CategoryCount> CountCategories(const Column& column);

}  // namespace runnel::trees
