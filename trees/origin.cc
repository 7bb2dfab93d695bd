#include "runnel/trees/origin.h"

#include <charconv>
#include <set>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include "runnel/core/io/coding.h"
#include "runnel/trees/chance.h"

namespace runnel::trees {
namespace {

constexpr const char* kTraining = "training rows";
constexpr const char* kValidation = "validation rows";

std::string Spelled(double number) {
  char text[32];
  return {text, std::to_chars(text, std::end(text), number).ptr};
}

std::string LossOf(const TreeOptions& options) {
  constexpr const char* kNames[] = {"squared error", "absolute error", "quantile ", "Poisson",
                                    "ranking by "};
  return absl::StrCat(kNames[static_cast<int>(options.loss)], options.group,
                      options.loss == Loss::kQuantile ? Spelled(options.quantile) : "");
}

std::string Listed(const std::vector<std::string>& items) {
  return "[" + absl::StrJoin(std::set(items.begin(), items.end()), ", ") + "]";
}

// A checkpoint that lacks one of these settings was trained with its default.
Origin ObjectiveOf(const TreeOptions& options) {
  std::vector<std::string> weights;
  weights.reserve(options.class_weights.size());
  for (const auto& [name, weight] : options.class_weights)
    weights.push_back(name + "=" + Spelled(weight));
  return {{"loss", LossOf(options)},
          {"class_weights", options.balances_classes ? "balanced" : Listed(weights)},
          {"increasing", Listed(options.increasing)},
          {"decreasing", Listed(options.decreasing)}};
}

std::string ChecksumOf(const Table& table) {
  uint64_t sum = 0;
  const auto add = [&](const auto& list) {
    Checksum checksum;
    checksum.Add({reinterpret_cast<const char*>(list.data()), list.size() * sizeof(list[0])});
    sum = MixSeeds(sum, checksum.masked());
  };
  for (const Column& column : table.columns) {
    add(column.name);
    add(column.values);
    add(column.precise);
    add(column.format.missing_values);
    for (const std::string& category : column.categories) add(category);
  }
  return absl::StrCat(absl::Hex(sum));
}

}  // namespace

Origin OriginOf(const Table& training, const Table& validation, const TreeOptions& options) {
  Origin origin = {{kTraining, ChecksumOf(training)},
                   {kValidation, ChecksumOf(validation)},
                   {"weight", "'" + options.weight + "'"},
                   {"depth", absl::StrCat(options.depth)},
                   {"learning_rate", Spelled(options.learning_rate)},
                   {"max_bins", absl::StrCat(options.max_bins)},
                   {"l1", Spelled(options.l1)},
                   {"l2", Spelled(options.l2)},
                   {"min_leaf_rows", absl::StrCat(options.min_leaf_rows)},
                   {"row_share", Spelled(options.row_share)},
                   {"column_share", Spelled(options.column_share)},
                   {"seed", absl::StrCat(options.seed)},
                   {"patience", absl::StrCat(options.patience)}};
  origin.merge(ObjectiveOf(options));
  return origin;
}

std::vector<std::string> Differences(Origin stored, const Origin& wanted) {
  stored.merge(ObjectiveOf({}));
  std::vector<std::string> differences;
  for (const auto& [name, value] : wanted) {
    const auto found = stored.find(name);
    if (found == stored.end() || found->second == value) continue;
    differences.push_back(name == kTraining || name == kValidation
                              ? "other " + name
                              : absl::StrCat(name, " ", found->second, ", not ", value));
  }
  return differences;
}

}  // namespace runnel::trees
