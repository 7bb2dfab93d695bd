#include <algorithm>

#include "runnel/core/base/errors.h"
#include "runnel/serving/models/loaders.h"
#include "runnel/trees/features.h"
#include "runnel/trees/model.h"

namespace runnel::serving::internal {
namespace {

using trees::Column;
using trees::Feature;

// The outputs are those of an export.
class TreesServable final : public Servable {
 public:
  TreesServable(const trees::TreeModel& model, int threads) : model_(model), threads_(threads) {
    kind = ModelKind::kTrees;
    platform = "runnel_trees";
    const int64_t classes = std::ssize(model.classes());
    std::vector<TensorSpec> outputs = {{"predictions", DType::kDouble, {-1}}};
    if (classes > 0) {
      outputs = {{"class_ids", DType::kInt64, {-1}},
                 {"classes", DType::kString, {-1}},
                 {"logits", DType::kFloat, {-1, model.logits()}},
                 {"probabilities", DType::kFloat, {-1, classes}}};
    }
    std::vector<TensorSpec> columns;
    for (const Feature& feature : model.features()) {
      columns.push_back({.name = feature.name,
                         .dtype = feature.is_categorical ? DType::kString : DType::kDouble,
                         .shape = {-1},
                         .is_cell = true});
    }
    const TensorSpec matrix = {.name = "features",
                               .dtype = DType::kDouble,
                               .shape = {-1, std::ssize(columns)},
                               .is_cell = true};
    signatures = {{std::string(kServingDefault), columns, outputs},
                  {std::string(kMatrixSignature), {matrix}, outputs}};
  }

  StatusOr<std::vector<Tensor>> Run(const SignatureSpec& signature, std::span<const Tensor> inputs,
                                    std::span<const int> outputs,
                                    const std::stop_token& /*cancellation*/) const override {
    RUNNEL_RETURN_IF_ERROR(CheckAllAreGiven(signature, inputs));
    trees::Table table;
    for (size_t i = 0; i < model_.features().size(); ++i) {
      const Feature& feature = model_.features()[i];
      Column column = signature.name == kMatrixSignature ? ColumnOf(feature, inputs[0], i)
                                                         : ColumnOf(feature, inputs[i], 0);
      // A column with none of the model's categories would be refused, but not once it is batched.
      if (column.is_text && !feature.categories.empty() &&
          std::ranges::count(column.categories, feature.categories[0]) == 0)
        column.categories.push_back(feature.categories[0]);
      table.columns.push_back(std::move(column));
    }
    RUNNEL_ASSIGN_OR_RETURN(const trees::Predictions predicted, model_.Predict(table, threads_));
    std::vector<Tensor> all = {predicted.values};
    if (!model_.classes().empty()) {
      std::vector<std::string> names;
      for (const int64_t id : *predicted.class_ids.values<int64_t>())
        names.push_back(model_.classes()[id]);
      all = {predicted.class_ids, *Tensor::FromValues<std::string>({std::ssize(names)}, names),
             predicted.logits, predicted.probabilities};
    }
    std::vector<Tensor> results;
    for (const int place : outputs) results.push_back(all[place]);
    return results;
  }

 private:
  // A number for a category counts as the text that spells it.
  static Column ColumnOf(const Feature& feature, const Tensor& input, size_t place) {
    if (input.dtype() == DType::kString) {
      const std::span<const std::string> texts = *input.values<std::string>();
      return Column::OfTexts(feature.name, {texts.begin(), texts.end()});
    }
    const std::span<const double> all = *input.values<double>();
    const int64_t width = input.shape().rank() == 2 ? input.shape().dim(1) : 1;
    std::vector<double> numbers(input.shape().dim(0));
    for (size_t row = 0; row < numbers.size(); ++row) numbers[row] = all[row * width + place];
    Column column = Column::OfDoubles(feature.name, std::move(numbers));
    return feature.is_categorical ? trees::AsText(column) : column;
  }

  const trees::TreeModel model_;
  const int threads_;
};

}  // namespace

LoadedServable LoadTrees(const std::string& path, const ModelServerOptions& options) {
  RUNNEL_ASSIGN_OR_RETURN(const auto model, trees::TreeModel::Load(path));
  return std::make_unique<TreesServable>(model, options.session.threads);
}

}  // namespace runnel::serving::internal
