// Joins the embedding lookups of a model with many categorical features, and the stack or the
// concat of their results:
//
//   Pack(x, Gather(a, ids[:, 0]), Gather(b, ids[:, 1]))   becomes   _Lookups(x, a, ids, b, ids)
//
// Each row is then copied once, and the indices are read where they lie.

#include "runnel/kernels/fused/lookups.h"

#include "runnel/compiler/analysis/op_traits.h"
#include "runnel/compiler/analysis/strided_views.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel::passes {
namespace {

using fused::LookupsParams;

int64_t SizeOf(Endpoint value) { return value.info().shape.num_elements(); }

bool IsInteger(Endpoint value, int64_t number) {
  const Tensor& constant = value.info().constant;
  return constant.has_value() && constant.num_elements() == 1 && IntegersOf(constant)[0] == number;
}

// The i of where(i < 0, i + limit, i), which is how Keras and ONNX let an index count from the end.
std::optional<Endpoint> Unwrapped(Endpoint indices, int64_t limit, const Uses& uses) {
  const Node& choice = *indices.node;
  if (!uses.IsFree(choice) || !choice.Is(OpRole::kSelect)) return std::nullopt;
  const Endpoint plain = choice.inputs[2];
  const auto applies = [&](int input, std::string_view loop, int64_t number) {
    const Node& node = *choice.inputs[input].node;
    return uses.IsFree(node) && LoopOf(node) == loop && node.inputs.size() == 2 &&
           node.inputs[0] == plain && IsInteger(node.inputs[1], number);
  };
  if (!applies(0, "Less", 0) || !applies(1, LoopFor(ScalarOp::kAdd), limit)) return std::nullopt;
  return plain;
}

// The gather of whole rows of a table that the value is, if it has no other use, and each row of
// the joined result has as many of them.
const Node* GatherBehind(Endpoint value, int64_t rows, const Uses& uses) {
  const Node& node = *BehindViews(value).node;
  const bool suits = uses.IsFree(node) && node.Is(OpRole::kGatherAlongAxis) &&
                     uses.OnlyUse({&node}).node != nullptr && IsInteger(node.inputs[2], 0) &&
                     node.def->attrs.Get<int64_t>("batch_dims") == 0 &&
                     SizeOf(node.inputs[1]) % rows == 0;
  return suits ? &node : nullptr;
}

// Adds the table and the indices to `inputs`.
LookupsParams::Part PartFor(const Node& gather, int64_t rows, const Uses& uses,
                            const StridedViews& views, Values& inputs) {
  const Endpoint table = gather.inputs[0];
  const int64_t limit = table.info().shape.dim(0);
  const std::optional<Endpoint> unwrapped = Unwrapped(BehindViews(gather.inputs[1]), limit, uses);
  const Endpoint indices = unwrapped.value_or(gather.inputs[1]);
  const Shape matrix = {rows, SizeOf(indices) / rows};
  const StridedView view =
      views.Of(indices).Reshaped(matrix).value_or(StridedView::Dense(indices, matrix));
  const int first = static_cast<int>(inputs.size());
  inputs.insert(inputs.end(), {table, view.base});
  return {first, SizeOf(table) / limit * runnel::SizeOf(table.info().dtype),
          LookupsParams::Picks{first + 1, view.offset, view.strides[0], view.strides[1],
                               matrix.dim(1), limit, unwrapped.has_value(), gather.def->name}};
}

std::span<const Endpoint> JoinedBy(const Node& node) {
  return std::span(node.inputs).first(node.inputs.size() - (node.Is(OpRole::kConcat) ? 1 : 0));
}

// How many rows the node's result has before the axis along which it joins, or 0 if it is not a
// stack or a concat with a gather to take in.
int64_t RowsToLookUp(const Node& node, const Uses& uses) {
  // Threads share the work by rows, so those must be short.
  constexpr int64_t kLongestRow = 32768;
  const bool stacks = node.Is(OpRole::kStack);
  if ((!stacks && !node.Is(OpRole::kConcat)) || !uses.IsFree(node) ||
      !IsTriviallyCopyable(node.outputs[0].dtype))
    return 0;
  const Shape& shape = node.outputs[0].shape;
  const int64_t axis = stacks ? node.def->attrs.Get<int64_t>("axis")
                              : IntegersOf(node.inputs.back().info().constant)[0];
  const int64_t rows = SubShape(shape, 0, *ResolveAxis(axis, shape.rank())).num_elements();
  const bool gathers = std::ranges::any_of(
      JoinedBy(node), [&](Endpoint value) { return GatherBehind(value, rows, uses) != nullptr; });
  return gathers && shape.num_elements() / rows <= kLongestRow ? rows : 0;
}

}  // namespace

FunctionBody FuseLookups(const FunctionBody& function, const PassContext& /*context*/) {
  const Uses uses(function);
  if (std::ranges::none_of(uses.nodes(),
                           [&](const Node* node) { return RowsToLookUp(*node, uses) > 0; }))
    return function;
  const StridedViews views(uses);
  Rewriter rewriter(function);
  for (const Node* node : uses.nodes()) {
    const int64_t rows = RowsToLookUp(*node, uses);
    if (rows == 0) {
      rewriter.Keep(*node);
      continue;
    }
    const auto params = std::make_shared<LookupsParams>();
    params->rows = rows;
    params->outputs = {node->outputs[0].WithoutValue()};
    Values inputs;
    for (const Endpoint value : JoinedBy(*node)) {
      if (const Node* gather = GatherBehind(value, rows, uses)) {
        params->joined.push_back(PartFor(*gather, rows, uses, views, inputs));
        params->parts.push_back(gather->op().name);
        continue;
      }
      params->joined.push_back({static_cast<int>(inputs.size()),
                                SizeOf(value) / rows * runnel::SizeOf(value.info().dtype)});
      inputs.push_back(value);
    }
    params->parts.push_back(node->op().name);
    rewriter.Replace(
        *node,
        OutputsOf(
            *Builder(*rewriter.graph(), *node).AddFused("_Lookups", rewriter.Map(inputs), params)));
  }
  return rewriter.Finish();
}

}  // namespace runnel::passes
