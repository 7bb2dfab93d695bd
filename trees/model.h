// A trained ensemble of trees: it predicts, and is saved, loaded and exported.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runnel/core/framework/tensor.h"
#include "runnel/trees/link.h"
#include "runnel/trees/regression_loss.h"
#include "runnel/trees/table.h"

namespace runnel {
struct StoredForest;
}

namespace runnel::trees {

struct Feature {
  std::string name;
  bool is_categorical;
  // In alphabetical order or, if imported, that of their codes. Any other counts as missing.
  std::vector<std::string> categories;
  // Its share of all that the splits took off the loss.
  double importance;
  // How its column was read in training.
  ColumnFormat format = {};
  // Whether the trees tell apart values that are one float. An export then takes doubles.
  bool is_precise = false;
  // Its key in an export's signature. That is its name, unless TensorFlow would refuse that.
  std::string input = {};
  // Whether it had no name in the library that trained the model.
  bool is_unnamed = false;
};

struct Predictions {
  // Float [rows, logits]. For a regression with no link, they are the predictions.
  Tensor logits;
  // For a classifier: float [rows, classes], and the place of each row's likeliest class as int64.
  Tensor probabilities = {};
  Tensor class_ids = {};
  // For a regression: the predictions as double [rows], which a large offset does not blur.
  Tensor values = {};
};

// Trained trees. A table's columns are matched to its features by name, and the rest are ignored.
// `threads` is the most to use, with 0 for every CPU. Cheap to copy, and thread-safe.
class TreeModel {
 public:
  // Reads the folder that Save wrote, or a model file of XGBoost (JSON or UBJSON) or LightGBM. One
  // whose predictions Runnel cannot give is UNIMPLEMENTED, and the error names the cause.
  static StatusOr<TreeModel> Load(const std::string& path);

  const std::vector<Feature>& features() const;
  // For an imported model, "label".
  const std::string& label() const;
  const ColumnFormat& label_format() const;
  // For a regression whose labels are far from 0 for their spread, their mean. Otherwise 0.
  double offset() const;
  // What turns logits into predictions.
  Link link() const;
  // As in TreeOptions.
  Loss loss() const;
  double quantile() const;
  const std::string& group() const;
  // In rising order. None for a regression.
  const std::vector<std::string>& classes() const;
  // One for each class, except that two share one.
  int64_t logits() const;
  // Each added a tree for each logit.
  int64_t rounds() const;

  // Fails if a column that the trees use has categories, but none that they know.
  StatusOr<Predictions> Predict(const Table& table, int threads = 0) const;

  // Takes a value for each feature: a number, the place of a category, or NaN if it is missing. It
  // takes no lock, and allocates only on a thread's first call.
  Status PredictRow(std::span<const float> features, std::span<float> logits) const;
  // The same for a model with a precise feature or an offset.
  Status PredictPreciseRow(std::span<const double> features, std::span<double> logits) const;

  // For a classifier "loss" (the cross-entropy), "accuracy" and, with two classes that both occur,
  // "auc". For a regression "loss" (the mean of its own), "rmse", "mae" and, for a quantile,
  // "coverage" (the share of the labels that are not above their predictions). For a ranking
  // "ndcg@1", "ndcg@5", "ndcg@10" and "loss" (1 less the last). `weight` may name a
  // column of the rows' weights.
  StatusOr<std::map<std::string, double>> Evaluate(const Table& table,
                                                   const std::string& weight = "",
                                                   int threads = 0) const;

  // Float [rows, logits, features + 1]: each feature's SHAP value for each logit, and last the
  // logit's mean over the training rows. They sum to the logit.
  StatusOr<Tensor> Explain(const Table& table, int threads = 0) const;

  // Replaces FOLDER/trees.runnel in one step.
  Status Save(const std::string& folder) const;

  // Writes a SavedModel of ordinary ops, which current TensorFlow runs. It takes a vector for each
  // feature, of floats, doubles or strings. It gives "predictions" for a regression, as doubles if
  // there is an offset, and otherwise "logits", "probabilities", "class_ids" and "classes".
  Status Export(const std::string& folder) const;

  // Writes an ONNX file with the same inputs and outputs. It knows each category only as it is
  // spelled in features().
  Status ExportOnnx(const std::string& path) const;

 private:
  friend class BoostedTrees;
  struct State;

  explicit TreeModel(StoredForest forest);

  std::shared_ptr<const State> state_;
};

}  // namespace runnel::trees
