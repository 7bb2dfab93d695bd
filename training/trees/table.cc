#include "runnel/training/trees/table.h"

#include <cmath>

#include <absl/container/flat_hash_map.h>

#include "runnel/training/trees/chance.h"

namespace runnel::trees {

Column Column::OfNumbers(std::string name, std::vector<float> numbers) {
  return {std::move(name), std::move(numbers)};
}

Column Column::OfTexts(std::string name, const std::vector<std::string>& texts) {
  Column column = {.name = std::move(name), .values = {}, .is_text = true};
  column.values.reserve(texts.size());
  absl::flat_hash_map<std::string_view, float> places = {{"", NAN}};
  for (const std::string& text : texts) {
    const auto [place, is_new] =
        places.try_emplace(text, static_cast<float>(column.categories.size()));
    if (is_new) column.categories.push_back(text);
    column.values.push_back(place->second);
  }
  return column;
}

Table Table::SplitOff(double share, int64_t seed) {
  Table other;
  for (Column& column : columns) {
    Column& moved =
        other.columns.emplace_back(Column{column.name, {}, column.is_text, column.categories});
    size_t kept = 0;
    for (size_t row = 0; row < column.values.size(); ++row) {
      if (Chance(seed, row) < share) {
        moved.values.push_back(column.values[row]);
      } else {
        column.values[kept++] = column.values[row];
      }
    }
    column.values.resize(kept);
  }
  return other;
}

}  // namespace runnel::trees
