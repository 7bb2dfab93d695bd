// Another library's model, in the terms that XGBoost and LightGBM share. Everything here throws its
// errors as StatusError.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/core/base/errors.h"
#include "runnel/trees/import/document.h"
#include "runnel/trees/stored_forest.h"

namespace runnel::trees {

inline constexpr int kMaxForeignFeatures = 100'000;
// Floats hold the codes of categories up to this.
inline constexpr int kCodeLimit = 1 << 24;

struct ForeignFeature {
  std::string name = {};
  // For each code. Empty if the file does not name them.
  std::vector<std::string> categories = {};
  bool zero_is_missing = false;
};

// The root is a tree's first. Nodes that it does not lead to are ignored.
struct ForeignNode {
  // -1 for a leaf.
  int32_t feature = -1;
  int32_t left = 0;
  int32_t right = 0;
  // For a numeric split: a greater value goes right.
  double threshold = 0;
  bool missing_goes_right = false;
  // For a categorical one: these codes go right, and any other left.
  bool is_categorical = false;
  std::vector<int32_t> codes = {};
  double value = 0;
  double gain = 0;
  double cover = 0;
};

struct ForeignTree {
  // The logit that it adds to.
  int output = 0;
  std::vector<ForeignNode> nodes = {};
};

struct ForeignForest {
  std::vector<ForeignFeature> features = {};
  // Whether the library made up their names.
  bool is_unnamed = false;
  // Otherwise it rounds a value to a float first, and each threshold is a float.
  bool compares_doubles = false;
  // Then one output is the logit of two classes.
  bool classifies = false;
  Link link = Link::kIdentity;
  // For each output.
  std::vector<double> bias = {};
  double offset = 0;
  std::vector<ForeignTree> trees = {};
};

ForeignForest ReadXgboost(const Document& document);
ForeignForest ReadLightgbm(std::string_view text);

// Checks the trees' structure too.
StoredForest ToStoredForest(const ForeignForest& foreign);

template <typename... Pieces>
void Require(bool holds, const Pieces&... pieces) {
  if (!holds) throw StatusError(DataLoss(pieces...));
}

template <typename... Pieces>
[[noreturn]] void Refuse(const Pieces&... pieces) {
  throw StatusError(Unimplemented("Runnel cannot give the predictions of ", pieces...));
}

// The number, which must be whole and in [least, limit).
int32_t WholeNumber(double number, int64_t least, int64_t limit, std::string_view what);

// Any text that is not a number is an error.
double NumberIn(std::string_view text, std::string_view what);

// The names of categories, from a list of texts, of numbers or of booleans.
std::vector<std::string> CategoryNames(const Document& list);

}  // namespace runnel::trees
