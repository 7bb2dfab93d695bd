// What the classifiers and regressors of ai.onnx.ml share. Scores are [rows, classes or targets].

#pragma once

#include "runnel/cc/onnx/common.h"

namespace runnel::onnx {

// In the order of TreeEnsemble's numbers for them.
enum class PostTransform { kNone, kSoftmax, kLogistic, kSoftmaxZero, kProbit };

inline constexpr std::string_view kPredictorNote =
    "post_transform also applies to a single score, where ONNX Runtime skips it.";

// The place of a string attribute's value among the choices.
int ChoiceOf(std::string_view name, std::string_view value,
             std::initializer_list<std::string_view> choices);

PostTransform PostTransformOf(const OnnxNode& node);
Output Transformed(const Scope& s, const Output& scores, PostTransform transform);

// The transformed scores of two classes, given a column with that of the second. If there is no
// transform, the first is 1 - score for a probability, and otherwise -score.
Output BothScores(const Scope& s, const Output& score, PostTransform transform,
                  bool is_probability);

class ClassLabels {
 public:
  // From classlabels_strings, or else the attribute of that name.
  ClassLabels(const Scope& s, const OnnxNode& node, std::string_view integers_name);

  int64_t size() const { return labels_.shape().dim(0); }
  // The label of each row's first highest score.
  Output OfHighest(const Scope& s, const Output& scores) const;
  // The second label where a column is true, and the first elsewhere.
  Output OfCondition(const Scope& s, const Output& is_second) const;

 private:
  Output labels_;
};

// The features as a matrix. A vector is one row.
Output AsRows(const Scope& s, const Output& x, DType dtype = DType::kFloat);

// A list of floats as a matrix of that many rows.
Output MatrixOf(const Scope& s, const OnnxNode& node, std::string_view name, int64_t rows);

// Of each row of `a` with each row of `b`.
Output InnerProducts(const Scope& s, const Output& a, const Output& b);
Output SquaredDistances(const Scope& s, const Output& a, const Output& b);

}  // namespace runnel::onnx
