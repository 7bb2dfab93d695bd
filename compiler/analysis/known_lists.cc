#include "runnel/compiler/analysis/known_lists.h"

#include <algorithm>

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

// What stands for the output in which a node gives what it reads. It has no node if nothing can.
Endpoint Read(const Builder& builder, const Node& node, const Values& items) {
  const std::string& op = node.op().name;
  const ValueInfo& result = node.outputs[op == "TensorListPopBack" ? 1 : 0];
  if (op == "TensorListLength")
    return builder.Constant(Tensor::Scalar(static_cast<int32_t>(items.size())));
  if (op == "TensorListGetItem" || op == "TensorListPopBack") {
    const int64_t index =
        op == "TensorListPopBack" ? std::ssize(items) - 1 : NumberAt(node, 1).value_or(-1);
    return index >= 0 && index < std::ssize(items) &&
                   Suits(items[index], result.dtype, result.shape)
               ? items[index]
               : Endpoint();
  }
  if ((op != "TensorListStack" && op != "TensorListConcatV2") || items.empty() ||
      items[0].node == nullptr)
    return {};
  const Shape& shape = items[0].info().shape;
  const bool fit =
      std::ranges::all_of(items, [&](Endpoint item) { return Suits(item, result.dtype, shape); });
  if (fit && op == "TensorListConcatV2") {
    if (shape.rank() == 0 || !result.shape.IsCompatibleWith(WithDim(shape, 0, kUnknownDim)))
      return {};
    Values inputs = items;
    inputs.push_back(builder.Constant(Tensor::Scalar(0)));
    return items.size() == 1 ? items[0] : builder.Add("ConcatV2", inputs);
  }
  return fit && result.shape.IsCompatibleWith(ConcatShapes({std::ssize(items)}, shape))
             ? builder.Add("Pack", items)
             : Endpoint();
}

}  // namespace

void KnownLists::Create(const Builder& builder, const Node& node) {
  const std::string& op = node.op().name;
  if (op == "EmptyTensorList" && NumberAt(node, 1) == -1) lists_[{&node}] = {};
  if (op == "TensorListReserve") {
    const int64_t size = NumberAt(node, 1).value_or(-1);
    if (size >= 0 && size <= kMaxItems) lists_[{&node}] = Items(size);
  }
  if (op == "TensorListFromTensor" && node.inputs[0].info().shape.is_fully_defined()) {
    const int64_t size = node.inputs[0].info().shape.dim(0);
    if (size > 0 && size <= kMaxItems)
      lists_[{&node}] = OutputsOf(*builder.AddNode("Unpack", {node.inputs[0]}, {{"num", size}}));
  }
}

void KnownLists::Change(const Node& node, Items items) {
  const std::string& op = node.op().name;
  const HandleType& type = node.inputs[0].info().handle;
  if (op == "TensorListSetItem" || op == "TensorListPushBack") {
    const bool pushes = op == "TensorListPushBack";
    const int64_t index = pushes ? std::ssize(items) : NumberAt(node, 1).value_or(-1);
    const bool grows = pushes || node.def->attrs.Get<bool>("resize_if_index_out_of_bounds");
    if (index < 0 || index >= (grows ? kMaxItems : std::ssize(items)) ||
        !Suits(node.inputs.back(), type.dtype, type.shape))
      return;
    items.resize(std::max(std::ssize(items), index + 1));
    items[index] = node.inputs.back();
  } else if (op == "TensorListPopBack" && !items.empty()) {
    items.pop_back();
  } else if (!node.op().Has(OpTrait::kView)) {
    return;
  }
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
    outputs[node.op().name == "TensorListPopBack" ? 1 : 0] =
        node.control_inputs.empty()
            ? value
            : Endpoint{builder.AddNode("Identity", {value}, {}, node.control_inputs)};
  }
  if (node.outputs[0].dtype == DType::kVariant) Change(node, list->second);
  return outputs;
}

}  // namespace runnel::passes
