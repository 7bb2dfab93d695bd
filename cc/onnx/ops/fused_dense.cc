// The matmuls and activations into which ONNX Runtime's optimizer fuses the standard's ops.

#include <algorithm>

#include "runnel/cc/onnx/common.h"
#include "runnel/cc/onnx/ops/activations.h"
#include "runnel/cc/onnx/ops/matmul.h"
#include "runnel/cc/ops/nn_ops.h"

namespace runnel::onnx {
namespace {

template <bool kApproximatesWithTanh>
Outputs BiasedGelu(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  return {Gelu(s, node.has_input(1) ? x + node.input(1) : x, kApproximatesWithTanh)};
}
RUNNEL_ONNX_OP("com.microsoft.Gelu", BiasedGelu<false>, {.in_float = true});
RUNNEL_ONNX_OP("com.microsoft.BiasGelu", BiasedGelu<false>, {.in_float = true});
RUNNEL_ONNX_OP("com.microsoft.FastGelu", BiasedGelu<true>, {.in_float = true});

Outputs QuickGelu(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  const float alpha = node.Float("alpha", 1.702F);
  return {x * ops::Sigmoid(s, alpha == 1 ? x : x * alpha)};
}
RUNNEL_ONNX_OP("com.microsoft.QuickGelu", QuickGelu, {.attributes = "alpha", .in_float = true});

Outputs FusedMatMul(const Scope& s, const OnnxNode& node) {
  const auto operand = [&](int index, std::string_view moves_rows, std::string_view transposes) {
    const Output& x = node.input(index);
    if (!node.Flag(moves_rows) && !node.Flag(transposes)) return x;
    const int rank = RankOf(x);
    if (rank < 2) return x;
    Integers order = Iota(0, rank);
    // The rows come before the batch.
    if (node.Flag(moves_rows)) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    if (node.Flag(transposes)) std::swap(order[rank - 2], order[rank - 1]);
    return Permute(s, x, order);
  };
  const Output y =
      MatMul(s, operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB"));
  const float alpha = node.Float("alpha", 1);
  return {alpha == 1 ? y : y * alpha};
}
RUNNEL_ONNX_OP("com.microsoft.FusedMatMul", FusedMatMul,
               {.attributes = "alpha transA transB transBatchA transBatchB", .in_float = true});
RUNNEL_ONNX_OP("com.microsoft.TransposeMatMul", FusedMatMul,
               {.attributes = "alpha transA transB", .in_float = true});

Outputs FusedGemm(const Scope& s, const OnnxNode& node) {
  const Output x = AllOnnxOps().at("Gemm").translate(s, node)[0];
  const std::string name = node.String("activation", "");
  const auto alpha = [&] { return node.Float("activation_alpha"); };
  const auto beta = [&] { return node.Float("activation_beta"); };
  const auto elu = [&] { return ops::SelectV2(s, x > 0, x, ops::Elu(s, x) * alpha()); };
  if (name == "Relu") return {ops::Relu(s, x)};
  if (name == "Tanh") return {ops::Tanh(s, x)};
  if (name == "Sigmoid") return {ops::Sigmoid(s, x)};
  if (name == "Softplus") return {ops::Softplus(s, x)};
  if (name == "Softsign") return {ops::Softsign(s, x)};
  if (name == "Elu") return {elu()};
  if (name == "Selu") return {elu() * node.Float("activation_gamma")};
  if (name == "LeakyRelu") return {ops::LeakyRelu(s, x, {.alpha = alpha()})};
  if (name == "ThresholdedRelu") return {ops::SelectV2(s, x > alpha(), x, 0)};
  if (name == "HardSigmoid") return {ops::Minimum(s, ops::Relu(s, x * alpha() + beta()), 1)};
  if (name == "ScaledTanh") return {ops::Tanh(s, x * beta()) * alpha()};
  if (name == "ParametricSoftplus") return {ops::Softplus(s, x * beta()) * alpha()};
  Require(name.empty(), "'activation' cannot be '", name, "'");
  return {x};
}
RUNNEL_ONNX_OP("com.microsoft.FusedGemm", FusedGemm,
               {.attributes = "activation activation_alpha activation_beta activation_gamma alpha "
                              "beta transA transB",
                .in_float = true});

}  // namespace
}  // namespace runnel::onnx
