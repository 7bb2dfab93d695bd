// Matmuls and einsums.

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "runnel/cc/gradients/ops/common.h"
#include "runnel/cc/ops/sparse_ops.h"

namespace runnel::gradients {
namespace {

using MatMulFunction = Output (*)(S s, Value a, Value b, bool flip_a, bool flip_b);

Output Plain(S s, Value a, Value b, bool flip_a, bool flip_b) {
  return ops::MatMul(s, a, b, {.transpose_a = flip_a, .transpose_b = flip_b});
}
Output Batched(S s, Value a, Value b, bool flip_a, bool flip_b) {
  return ops::BatchMatMulV2(s, a, b, {.adj_x = flip_a, .adj_y = flip_b});
}

// For y = a b, da = dy b^T and db = a^T dy. An operand that was transposed gets the transpose of
// that, which is the same matmul with its operands swapped. `g` is dy.
Output ForLeft(S s, MatMulFunction matmul, Value b, Value g, bool flip_a, bool flip_b) {
  return flip_a ? matmul(s, b, g, flip_b, true) : matmul(s, g, b, false, !flip_b);
}

Output ForRight(S s, MatMulFunction matmul, Value a, Value g, bool flip_a, bool flip_b) {
  return flip_b ? matmul(s, g, a, true, flip_a) : matmul(s, a, g, !flip_a, false);
}

RUNNEL_GRADIENT("MatMul", [](S s, Op op, Dy dy) -> Outputs {
  const bool flip_a = op.attrs().Get<bool>("transpose_a");
  const bool flip_b = op.attrs().Get<bool>("transpose_b");
  return {IsWanted(0) ? ForLeft(s, Plain, op.input(1), dy[0], flip_a, flip_b) : Output(),
          IsWanted(1) ? ForRight(s, Plain, op.input(0), dy[0], flip_a, flip_b) : Output()};
});

Output AsOneMatrix(S s, Value x) {
  const Output shape = ops::Shape(s, x);
  return ops::Reshape(s, x, ops::Pack(s, {ops::Prod(s, shape[Slice{.end = -1}], 0), shape[-1]}));
}

RUNNEL_GRADIENTS({"BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"}, [](S s, Op op, Dy dy) {
  const bool flip_a = op.attrs().Get<bool>("adj_x");
  const bool flip_b = op.attrs().Get<bool>("adj_y");
  const Output a = As(s, op.input(0), dy[0].dtype());
  const Output b = As(s, op.input(1), dy[0].dtype());
  Outputs dx(2);
  if (IsWanted(0))
    dx[0] = As(s, Unbroadcast(s, ForLeft(s, Batched, b, dy[0], flip_a, flip_b), a),
               op.input(0).dtype());
  if (!IsWanted(1)) return dx;
  // One matrix for the whole batch gets one matmul, not a sum of many.
  dx[1] = b.shape().rank() == 2 && !flip_a
              ? ForRight(s, Plain, AsOneMatrix(s, a), AsOneMatrix(s, dy[0]), false, flip_b)
              : Unbroadcast(s, ForRight(s, Batched, a, dy[0], flip_a, flip_b), b);
  dx[1] = As(s, dx[1], op.input(1).dtype());
  return dx;
});

RUNNEL_GRADIENT("SparseTensorDenseMatMul", [](S s, Op op, Dy dy) -> Outputs {
  const bool flip_a = op.attrs().Get<bool>("adjoint_a");
  const auto flip_like_b = [&](Value x) {
    return op.attrs().Get<bool>("adjoint_b") ? ops::Transpose(s, x, {1, 0}) : x;
  };
  const auto rows_at = [&](Value x, int column) {
    return ops::GatherV2(s, x, op.input(0)[{Slice{}, column}], 0);
  };
  const Output d_values = ops::Sum(
      s, rows_at(dy[0], flip_a ? 1 : 0) * rows_at(flip_like_b(op.input(3)), flip_a ? 0 : 1), 1);
  return {{},
          d_values,
          {},
          flip_like_b(ops::SparseTensorDenseMatMul(s, op.input(0), op.input(1), op.input(2), dy[0],
                                                   {.adjoint_a = !flip_a}))};
});

// `known` has the terms of `operands`, which are the result's gradient and any other input.
Output EinsumGradient(S s, Value x, const std::string& term, const Outputs& operands,
                      const std::string& known) {
  std::string reached;
  // The labels that were summed over in this input alone.
  std::string missing;
  for (const char label : term) {
    if (label == '.' || absl::StrContains(reached + missing, label)) continue;
    std::string& labels = absl::StrContains(known, label) ? reached : missing;
    labels += label;
  }
  const auto dots_in = [](const std::string& text) {
    return absl::StrContains(text, '.') ? "..." : "";
  };
  if (missing.empty() && !absl::StrContains(known + term, '.'))
    return ops::Einsum(s, operands, absl::StrCat(known, "->", term));

  Output partial = ops::Einsum(s, operands, absl::StrCat(known, "->", dots_in(known), reached));
  for (size_t i = 0; i < missing.size(); ++i) partial = ops::ExpandDims(s, partial, -1);
  const std::string ordered = absl::StrCat(dots_in(term), reached, missing);
  const Output like = ops::Einsum(s, {x}, absl::StrCat(term, "->", ordered));
  partial = ops::BroadcastTo(s, partial,
                             ops::BroadcastArgs(s, ops::Shape(s, partial), ops::Shape(s, like)));
  return ops::Einsum(s, {Unbroadcast(s, partial, like)}, absl::StrCat(ordered, "->", term));
}

RUNNEL_GRADIENT("Einsum", [](S s, Op op, Dy dy) {
  const std::vector<std::string> terms = absl::StrSplit(
      absl::StrReplaceAll(op.attrs().Get<std::string>("equation"), {{" ", ""}, {"->", ","}}), ',');
  Outputs dx(op.num_inputs());
  for (int i = 0; i < op.num_inputs(); ++i) {
    if (!IsWanted(i)) continue;
    dx[i] = op.num_inputs() == 1
                ? EinsumGradient(s, op.input(0), terms[0], {dy[0]}, terms[1])
                : EinsumGradient(s, op.input(i), terms[i], {dy[0], op.input(1 - i)},
                                 terms[2] + "," + terms[1 - i]);
  }
  return dx;
});

}  // namespace
}  // namespace runnel::gradients
