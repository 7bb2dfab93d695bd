#include "runnel/trees/table.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include <absl/container/flat_hash_map.h>

#include "runnel/core/base/errors.h"
#include "runnel/trees/chance.h"
#include "runnel/trees/features.h"

namespace runnel::trees {

Column Column::OfNumbers(std::string name, std::vector<float> numbers) {
  return {std::move(name), std::move(numbers)};
}

Column Column::OfDoubles(std::string name, std::vector<double> numbers) {
  Column column = OfNumbers(std::move(name), {numbers.begin(), numbers.end()});
  const auto is_rounded = [](double x) { return !std::isnan(x) && static_cast<float>(x) != x; };
  if (std::ranges::any_of(numbers, is_rounded)) column.precise = std::move(numbers);
  return column;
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
  return MoveRows(*this, [&](size_t row) { return Chance(seed, row) < share; });
}

StatusOr<Table> Table::HoldOut(double share, int64_t seed, const std::string& classes,
                               const std::string& weight) {
  std::vector<std::string> names = {classes, weight};
  std::erase(names, "");
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<int> places, FindColumns(*this, names));
  // The lower it is, the sooner a row is drawn. Those of no weight come before all others.
  const auto turn = [&](int64_t row) {
    return std::pair(weight.empty() || columns[places.back()].values[row] > 0, Chance(seed, row));
  };
  std::map<float, int64_t> last_of_class;
  for (int64_t row = 0; row < rows(); ++row) {
    const float label = classes.empty() ? 0 : columns[places[0]].values[row];
    if (std::isnan(label)) continue;
    int64_t& last = last_of_class.try_emplace(label, row).first->second;
    if (turn(row) > turn(last)) last = row;
  }
  std::vector<bool> stays(rows());
  for (const auto& [label, row] : last_of_class) stays[row] = true;
  int64_t first = -1;
  for (int64_t row = 0; row < rows(); ++row) {
    if (!stays[row] && turn(row).first && (first < 0 || turn(row) < turn(first))) first = row;
  }
  if (first < 0) return InvalidArgument("the table has too few rows to hold any out");
  return MoveRows(*this, [&](size_t row) {
    return std::cmp_equal(row, first) || (!stays[row] && Chance(seed, row) < share);
  });
}

}  // namespace runnel::trees
