#include "cli/trees_common.h"

#include <algorithm>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>

#include "cli/output.h"

namespace runnel::cli {

using trees::ColumnRequest;
using trees::TreeModel;

void RequestTargets(const TreesCommand& command, ColumnRequest label, const std::string& group,
                    trees::TableOptions& options) {
  label.may_be_missing = false;
  label.drops_rows = command.drops_unlabeled;
  // A row that is left out needs neither. For the others, the trainer checks them.
  if (!command.options.weight.empty())
    options.columns.push_back({command.options.weight, ColumnRequest::kNumbers, label.drops_rows});
  if (!group.empty()) options.columns.push_back({group, ColumnRequest::kText, label.drops_rows});
  options.columns.push_back(std::move(label));
}

std::vector<trees::Feature> ByImportance(const TreeModel& model) {
  std::vector<trees::Feature> features = model.features();
  std::ranges::stable_sort(features, std::greater(), &trees::Feature::importance);
  return features;
}

void PrintImportances(const TreeModel& model, size_t most) {
  constexpr int kBarWidth = 40;
  const std::vector<trees::Feature> features = ByImportance(model);
  std::vector<std::vector<std::string>> rows;
  for (const trees::Feature& feature : std::span(features).first(std::min(most, features.size()))) {
    std::string bar;
    for (int i = 0; (i + 0.5) * features[0].importance < kBarWidth * feature.importance; ++i)
      bar += "█";
    rows.push_back({feature.name, absl::StrFormat("%5.1f%%", 100 * feature.importance), bar});
  }
  PrintTable(most < features.size() ? absl::StrCat("Importance of the top ", most, " of ",
                                                   features.size(), " features")
                                    : "Importance",
             rows);
}

Status ExportTo(const TreeModel& model, const std::string& path) {
  return path.ends_with(".onnx") ? model.ExportOnnx(path) : model.Export(path);
}

void PrintUnusualInputs(const TreeModel& model) {
  std::vector<std::vector<std::string>> rows;
  for (const trees::Feature& feature : model.features()) {
    if (feature.input != feature.name || feature.is_precise)
      rows.push_back({feature.name, "as " + feature.input, feature.is_precise ? "in doubles" : ""});
  }
  PrintTable("The export takes", rows);
}

std::vector<std::vector<std::string>> RowsOf(const Metrics& metrics, const Metrics& deviations) {
  std::vector<std::vector<std::string>> rows;
  for (const auto& [name, value] : metrics) {
    rows.push_back({name, absl::StrCat(value)});
    if (deviations.contains(name))
      rows.back().push_back(absl::StrFormat("± %.3g", deviations.at(name)));
  }
  return rows;
}

Status LineByLine(const Status& status) {
  if (status.ok()) return status;
  const std::vector<std::string> lines = absl::StrSplit(status.message(), '\n');
  for (size_t i = 0; i + 1 < lines.size(); ++i) PrintError({status.code(), lines[i]});
  return {status.code(), lines.back()};
}

}  // namespace runnel::cli
