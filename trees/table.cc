#include "runnel/trees/table.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "runnel/core/base/errors.h"
#include "runnel/trees/chance.h"
#include "runnel/trees/names.h"

namespace runnel::trees {
namespace {

Status CheckColumn(const Column& column, int64_t rows) {
  if (std::ssize(column.values) != rows)
    return InvalidArgument("it has ", column.values.size(), " rows, but the first has ", rows);
  if (!column.is_text) return OkStatus();
  if (column.categories.size() > 1 << 24) return ResourceExhausted("it has over 2^24 categories");
  const auto count = static_cast<float>(column.categories.size());
  const bool is_valid =
      std::ranges::none_of(column.values, [&](float value) { return value < 0 || value >= count; });
  return is_valid ? OkStatus() : InvalidArgument("a value is not the place of a category");
}

}  // namespace

StatusOr<std::vector<int>> internal::FindColumns(const Table& table,
                                                 std::span<const std::string> names) {
  std::vector<std::string> all;
  absl::flat_hash_set<std::string_view> seen;
  for (const Column& column : table.columns) {
    if (!seen.insert(column.name).second)
      return InvalidArgument("two columns are named '", column.name, "'");
    if (const Status status = CheckColumn(column, table.rows()); !status.ok())
      return status.WithContext("column '" + column.name + "'");
    all.push_back(column.name);
  }
  return NameIndex(std::move(all)).FindColumns(names);
}

StatusOr<std::vector<int32_t>> internal::GroupsIn(const Column& column) {
  absl::flat_hash_map<double, int32_t> numbers;
  std::vector<int32_t> groups(column.values.size());
  for (size_t row = 0; row < groups.size(); ++row) {
    const double value = column.NumberAt(row);
    if (std::isnan(value))
      return InvalidArgument("the group '", column.name, "' is missing in row ", row + 1);
    groups[row] = numbers.try_emplace(value, static_cast<int32_t>(numbers.size())).first->second;
  }
  return groups;
}

Table internal::MoveRows(Table& table, const std::function<bool(size_t row)>& is_moved) {
  const auto move = [&](auto& from, auto& to) {
    size_t kept = 0;
    for (size_t row = 0; row < from.size(); ++row) {
      if (is_moved(row)) {
        to.push_back(from[row]);
      } else {
        from[kept++] = from[row];
      }
    }
    from.resize(kept);
  };
  Table other;
  for (Column& column : table.columns) {
    Column& moved = other.columns.emplace_back(
        Column{column.name, {}, column.is_text, column.categories, {}, column.format});
    column.precise.resize(std::min(column.precise.size(), column.values.size()));
    move(column.values, moved.values);
    move(column.precise, moved.precise);
  }
  return other;
}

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
  return internal::MoveRows(*this, [&](size_t row) { return Chance(seed, row) < share; });
}

StatusOr<Table> Table::HoldOut(double share, int64_t seed, const std::string& classes,
                               const std::string& weight) {
  std::vector<std::string> names = {classes, weight};
  std::erase(names, "");
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<int> places, internal::FindColumns(*this, names));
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
  return internal::MoveRows(*this, [&](size_t row) {
    return std::cmp_equal(row, first) || (!stays[row] && Chance(seed, row) < share);
  });
}

StatusOr<Table> Table::HoldOutGroups(double share, int64_t seed, const std::string& group) {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<int> places, internal::FindColumns(*this, {&group, 1}));
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<int32_t> groups,
                          internal::GroupsIn(columns[places[0]]));
  if (groups.empty() || std::ranges::max(groups) == 0)
    return InvalidArgument("the table has too few groups to hold any out");
  const auto turn = [&](int32_t number) { return Chance(seed, number); };
  const auto [first, last] = std::ranges::minmax(groups, {}, turn);
  return internal::MoveRows(*this, [&](size_t row) {
    return groups[row] == first || (groups[row] != last && turn(groups[row]) < share);
  });
}

}  // namespace runnel::trees
