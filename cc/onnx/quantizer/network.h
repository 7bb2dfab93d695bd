// A float model, with its layers and all that has been decided about them.

#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "runnel/cc/onnx/export/value_names.h"
#include "runnel/cc/onnx/quantizer/statistics.h"
#include "runnel/core/io/onnx/stored_model.h"

namespace runnel::onnx::quantizer {

// A layer's parameters in int8.
struct RoundedWeights {
  // A matrix is [outputs, inputs] for a static Gemm, and otherwise [inputs, outputs].
  Tensor bytes = {};
  // These have an entry for each output channel, or each row of a table, which has no bias.
  std::vector<float> scales = {};
  std::vector<float> bias = {};
};

// A node with constant weights, and the Add of its bias.
struct Layer {
  enum class Kind { kConv, kGemm, kMatMul, kTable };

  // What is rounded to bytes. A table's are its indices, which are not.
  const std::string& source() const { return smoothing.empty() ? input : smoothed_input; }

  Kind kind = Kind::kMatMul;
  // Indices of the graph's nodes. The second gives the output.
  int node = 0;
  int last_node = 0;
  std::string input = {};
  std::string output = {};
  bool is_static = false;
  int weight_bits = 8;
  // Empty unless it stays in float.
  std::string reason = {};

  StoredTensor weights = {};
  // Whether they are [inputs, outputs], and not the other way around.
  bool has_outputs_last = false;
  // Gemm's alpha.
  float gain = 1;
  int64_t groups = 1;
  std::vector<float> bias = {};

  // Of the source.
  ChannelStatistics statistics = {};
  // What each channel of a matmul's input is divided by, and its weights multiplied by.
  std::vector<float> smoothing = {};
  std::string smoothed_input = {};
  RoundedWeights rounded = {};

  bool is_matmul() const { return kind == Kind::kMatMul || kind == Kind::kGemm; }
  int64_t outputs() const { return weights.shape.dim(has_outputs_last ? 1 : 0); }
  // The input channels that one output reads.
  int64_t channels() const { return weights.shape.dim(has_outputs_last ? 0 : 1); }
  // The products in one sum.
  int64_t depth() const { return weights.shape.num_elements() / outputs(); }
  int64_t taps() const { return depth() / channels(); }
  int64_t FirstChannelOf(int64_t n) const { return n / (outputs() / groups) * channels(); }
};

struct Network {
  // Its nodes stay where they are.
  StoredModel model;
  ValueNames names = {};
  std::set<std::string> excluded_nodes = {};
  // Also those that stay in float.
  std::vector<Layer> layers = {};
  // Of every value that is static when all the layers are in int8.
  std::map<std::string, ByteRange> ranges = {};
};

}  // namespace runnel::onnx::quantizer
