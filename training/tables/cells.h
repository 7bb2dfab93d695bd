// What a cell's text may mean.

#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/trees/column_format.h"

namespace runnel::trees {

std::string_view TrimmedWithCare(std::string_view cell);

// Without the spaces around it, and the quotes that those hid from the parser.
inline std::string_view Trimmed(std::string_view cell) {
  const auto is_visible = [](char c) { return c > ' ' && c <= '~'; };
  return cell.empty() || (is_visible(cell.front()) && is_visible(cell.back()))
             ? cell
             : TrimmedWithCare(cell);
}

struct ShortNumber {
  double value = NAN;
  bool has_point = false;
};

// Most cells: a sign perhaps, up to 15 digits, and perhaps a point among them. NaN for any other.
// The digits and the power of ten are exact, so their quotient is the nearest double.
inline ShortNumber ParseShortNumber(std::string_view cell) {
  constexpr double kPowers[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
  const size_t sign = cell.starts_with('-') ? 1 : 0;
  cell.remove_prefix(sign);
  if (cell.empty() || cell.size() > 15) return {};
  int64_t digits = 0;
  size_t places = 0;
  for (size_t i = 0; i < cell.size(); ++i) {
    if (cell[i] >= '0' && cell[i] <= '9') {
      digits = 10 * digits + (cell[i] - '0');
    } else if (cell[i] == '.' && places == 0 && i + 1 < cell.size()) {
      places = cell.size() - i - 1;
    } else {
      return {};
    }
  }
  constexpr double kSigns[] = {1, -1};
  return {kSigns[sign] * static_cast<double>(digits) / kPowers[places], places > 0};
}

bool IsUtf8(std::string_view text);

// Whether it is one of the words, in any letter case.
bool IsAmong(std::string_view cell, const std::vector<std::string>& words);

// Outside a column of text, where the usual words count in any letter case.
bool IsMissing(std::string_view cell, const std::vector<std::string>& more_words);

// With that decimal mark. It takes groups of thousands, a currency sign, a percent sign, and
// parentheses for a negative amount.
std::optional<double> ParseNumber(std::string_view cell, char decimal);

// The same for a column of this format. One that a model knows as numbers takes true and false too.
std::optional<double> ParseNumber(std::string_view cell, char decimal, const ColumnFormat& format);

// What follows the number that the cell begins with, such as " kg". Nothing if there is none, or if
// what follows is not one word.
std::optional<std::string_view> SuffixOfNumber(std::string_view cell);

// Whether that is a well-known unit of measure.
bool IsUnit(std::string_view suffix);

}  // namespace runnel::trees
