#include "runnel/compiler/analysis/known_lists.h"

#include <algorithm>

#include "runnel/core/base/dcheck.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel::passes {
namespace {

std::optional<int64_t> NumberAt(const Node& node, int input) {
  const Tensor& value = node.inputs[input].info().constant;
  return value.num_elements() == 1 ? std::optional(IntegersOf(value)[0]) : std::nullopt;
}

bool Suits(Endpoint item, DType dtype, const Shape& shape) {
  return item.node != nullptr && item.info().dtype == dtype && IsTriviallyCopyable(dtype) &&
         item.info().shape.is_fully_defined() && item.info().shape.IsCompatibleWith(shape);
}

// The output in which a node gives what it reads from a list.
int ReadOutputOf(const Node& node) { return node.Is(OpRole::kListPop) ? 1 : 0; }

Endpoint ItemAt(const Values& items, int64_t index, const ValueInfo& result) {
  if (index < 0 || index >= std::ssize(items)) return {};
  return Suits(items[index], result.dtype, result.shape) ? items[index] : Endpoint();
}

// What stands for that output. It has no node if nothing can.
Endpoint Read(const Builder& builder, const Node& node, const Values& items) {
  const ValueInfo& result = node.outputs[ReadOutputOf(node)];
  if (node.Is(OpRole::kListLength))
    return builder.Constant(Tensor::Scalar(static_cast<int32_t>(items.size())));
  if (node.Is(OpRole::kListGet)) return ItemAt(items, NumberAt(node, 1).value_or(-1), result);
  if (node.Is(OpRole::kListPop)) return ItemAt(items, std::ssize(items) - 1, result);
  const bool stacks = node.Is(OpRole::kListStack);
  if ((!stacks && !node.Is(OpRole::kListConcat)) || items.empty() || items[0].node == nullptr)
    return {};
  const Shape& shape = items[0].info().shape;
  if (!std::ranges::all_of(items, [&](Endpoint item) { return Suits(item, result.dtype, shape); }))
    return {};
  if (stacks) {
    if (!result.shape.IsCompatibleWith(ConcatShapes({std::ssize(items)}, shape))) return {};
    return builder.Add("Pack", items);
  }
  if (shape.rank() == 0 || !result.shape.IsCompatibleWith(WithDim(shape, 0, kUnknownDim)))
    return {};
  Values inputs = items;
  inputs.push_back(builder.Constant(Tensor::Scalar(0)));
  return items.size() == 1 ? items[0] : builder.Add("ConcatV2", inputs);
}

}  // namespace

void KnownLists::Create(const Builder& builder, const Node& node) {
  if (node.Is(OpRole::kEmptyList) && NumberAt(node, 1) == -1) lists_[{&node}] = {};
  if (node.Is(OpRole::kReservedList)) {
    const int64_t size = NumberAt(node, 1).value_or(-1);
    if (size >= 0 && size <= kMaxItems) lists_[{&node}] = Items(size);
  }
  if (node.Is(OpRole::kListOfRows) && node.inputs[0].info().shape.is_fully_defined()) {
    const int64_t size = node.inputs[0].info().shape.dim(0);
    if (size > 0 && size <= kMaxItems)
      lists_[{&node}] = OutputsOf(*builder.AddNode("Unpack", {node.inputs[0]}, {{"num", size}}));
  }
}

void KnownLists::Change(const Node& node, Items items) {
  const HandleType& type = node.inputs[0].info().handle;
  const bool pushes = node.Is(OpRole::kListPush);
  if (pushes || node.Is(OpRole::kListSet)) {
    const int64_t index = pushes ? std::ssize(items) : NumberAt(node, 1).value_or(-1);
    const bool grows = pushes || node.def->attrs.Get<bool>("resize_if_index_out_of_bounds");
    if (index < 0 || index >= (grows ? kMaxItems : std::ssize(items)) ||
        !Suits(node.inputs.back(), type.dtype, type.shape))
      return;
    items.resize(std::max(std::ssize(items), index + 1));
    items[index] = node.inputs.back();
  } else if (node.Is(OpRole::kListPop) && !items.empty()) {
    items.pop_back();
  } else if (!node.op().Has(OpTrait::kView)) {
    return;
  }
  RUNNEL_DCHECK(std::ssize(items) <= kMaxItems);
  lists_[{&node}] = std::move(items);
}

Values KnownLists::Follow(Graph& graph, const Node& node) {
  Values outputs = OutputsOf(node);
  if (node.inputs.empty() || outputs.empty() || node.awaits_values) return outputs;
  const Builder builder(graph, node);
  const auto list = lists_.find(node.inputs[0]);
  if (list == lists_.end()) {
    if (node.outputs[0].dtype == DType::kVariant) Create(builder, node);
    return outputs;
  }
  if (const Endpoint value = Read(builder, node, list->second); value.node != nullptr) {
    outputs[ReadOutputOf(node)] =
        node.control_inputs.empty()
            ? value
            : Endpoint{builder.AddNode("Identity", {value}, {}, node.control_inputs)};
  }
  if (node.outputs[0].dtype == DType::kVariant) Change(node, list->second);
  return outputs;
}

}  // namespace runnel::passes
