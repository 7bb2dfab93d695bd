// What a cell's text may mean.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace runnel::trees {

// Without the spaces around it, and the quotes that those hid from the parser.
std::string_view Trimmed(std::string_view cell);

bool IsUtf8(std::string_view text);

bool IsMissing(std::string_view cell, const std::vector<std::string>& more_words);

// With that decimal mark. It takes groups of thousands, a currency sign, a percent sign, and
// parentheses for a negative amount.
std::optional<double> ParseNumber(std::string_view cell, char decimal);

// In days since 1970. `day_first` tells how to read one that ends in the year.
std::optional<double> ParseDate(std::string_view cell, bool day_first);

}  // namespace runnel::trees
