#include "runnel/cc/onnx/quantizer/comparison.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "runnel/cc/onnx/quantizer/graph_index.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"

namespace runnel::onnx::quantizer {
namespace {

// Scores come from a layer or a softmax, and embeddings from a normalization or a pool.
bool IsScores(const GraphIndex& index, const std::string& output) {
  const StoredNode* node = index.Producer(output);
  while (Is(node, "Add Flatten GlobalAveragePool Identity Reshape Sigmoid Squeeze")) {
    const bool adds = node->op == "Add";
    const int varying = adds && index.Constant(node->inputs[0]) != nullptr ? 1 : 0;
    if (adds && index.Constant(node->inputs[1 - varying]) == nullptr) return false;
    node = index.Producer(node->inputs[varying]);
  }
  return Is(node, "Gemm LogSoftmax MatMul Softmax") ||
         (Is(node, "Conv") && node != index.Producer(output));
}

int64_t EqualElements(const Tensor& a, const Tensor& b) {
  const int64_t size = SizeOf(a.dtype());
  int64_t equal = 0;
  for (int64_t i = 0; i < a.num_elements(); ++i) {
    const char* const x = static_cast<const char*>(a.data()) + i * size;
    const char* const y = static_cast<const char*>(b.data()) + i * size;
    equal += a.dtype() == DType::kString
                 ? (*a.values<std::string>())[i] == (*b.values<std::string>())[i]
                 : std::memcmp(x, y, size) == 0;
  }
  return equal;
}

double Share(int64_t part, int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

Comparison::Comparison(const StoredGraph& graph) {
  const GraphIndex index(graph);
  for (const NamedValue& output : graph.outputs)
    totals_.push_back({output.name, IsScores(index, output.name)});
}

void Comparison::AddNumbers(const Tensor& expected, const Tensor& actual, Totals& totals) {
  const Tensor wide[] = {*expected.ConvertTo(DType::kDouble), *actual.ConvertTo(DType::kDouble)};
  const std::span<const double> a = *wide[0].values<double>(), b = *wide[1].values<double>();
  totals.is_floating = true;
  for (size_t i = 0; i < a.size(); ++i) {
    if (std::isnan(a[i]))
      throw StatusError(InvalidArgument("the float model's output '", totals.name, "' has a NaN"));
    // Masked scores are infinite on purpose.
    if (std::isfinite(a[i])) totals.squares += a[i] * a[i];
    if (a[i] == b[i]) continue;
    const double error =
        std::isnan(b[i]) ? std::numeric_limits<double>::infinity() : std::abs(a[i] - b[i]);
    totals.squared_errors += error * error;
    totals.largest = std::max(totals.largest, error);
  }
  // Images have their classes along another axis.
  const int rank = expected.shape().rank();
  const int64_t classes = expected.shape().dim(-1);
  if (!totals.is_scores || rank > 3 || classes < 2) return;
  const auto best = [&](std::span<const double> all, size_t first) {
    return std::ranges::max_element(all.subspan(first, classes)) - all.begin();
  };
  for (size_t first = 0; first < a.size(); first += classes) {
    ++totals.choices;
    totals.agreements += best(a, first) == best(b, first);
  }
}

void Comparison::Add(const std::string& request, std::span<const Tensor> expected,
                     std::span<const Tensor> actual) {
  ++requests_;
  for (size_t i = 0; i < totals_.size(); ++i) {
    Totals& totals = totals_[i];
    if (expected[i].shape() != actual[i].shape()) {
      ++totals.changed_shapes;
    } else if (IsFloating(expected[i].dtype())) {
      try {
        AddNumbers(expected[i], actual[i], totals);
      } catch (const StatusError& error) {
        throw StatusError(error.status().WithContext("request " + request));
      }
    } else if (expected[i].dtype() != DType::kVariant && !IsComplex(expected[i].dtype())) {
      totals.choices += expected[i].num_elements();
      totals.agreements += EqualElements(expected[i], actual[i]);
    }
  }
}

std::vector<models::OutputError> Comparison::Errors() const {
  std::vector<models::OutputError> errors;
  for (const Totals& totals : totals_) {
    models::OutputError& error = errors.emplace_back(totals.name);
    error.changed_shapes = totals.changed_shapes;
    if (totals.choices > 0) error.agreement = Share(totals.agreements, totals.choices);
    if (!totals.is_floating) continue;
    error.largest = totals.largest;
    error.relative_rms =
        totals.largest == 0 ? 0 : std::sqrt(totals.squared_errors / totals.squares);
  }
  return errors;
}

double Comparison::Worst() const {
  double worst = 0;
  for (const models::OutputError& error : Errors()) {
    worst = std::max({worst, error.relative_rms.value_or(1 - error.agreement.value_or(1)),
                      Share(error.changed_shapes, requests_)});
  }
  return worst;
}

}  // namespace runnel::onnx::quantizer
