// What a cell's text may mean.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/trees/column_format.h"

namespace runnel::trees {

// Without the spaces around it, and the quotes that those hid from the parser.
std::string_view Trimmed(std::string_view cell);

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
