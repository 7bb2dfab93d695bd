// Cuts the text of a CSV file into cells. Arrow takes longer to load than a small file takes to
// read, so it is called only for text that has quotes.

#pragma once

#include <string_view>

#include "runnel/training/tables/arrow.h"

namespace runnel::trees {

// Fills `block` from the first whole rows of `text`, whose bytes it may borrow. A row should have
// so many `cells`.
Status ParseCsvBlock(std::string_view text, char delimiter, int cells, int64_t first_line,
                     arrow_plugin::CsvBlock& block);

}  // namespace runnel::trees
