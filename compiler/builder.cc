#include "runnel/compiler/builder.h"

#include "runnel/core/base/dcheck.h"
#include "runnel/core/framework/op_registry.h"

namespace runnel::passes {

const Node* Builder::AddNode(std::string_view op, Values inputs, Attrs attrs,
                             Nodes controls) const {
  const OpDef* const def = *FindOp(op);
  // At most one of the inputs is a list, which takes what the others leave.
  std::span<const Endpoint> rest = inputs;
  for (const ArgDef& arg : def->inputs) {
    const std::span<const Endpoint> own =
        rest.first(arg.is_list() ? inputs.size() + 1 - def->inputs.size() : 1);
    rest = rest.subspan(own.size());
    if (!arg.type_attr.empty()) attrs.Set(arg.type_attr, own[0].info().dtype);
    if (!arg.type_list_attr.empty()) attrs.Set(arg.type_list_attr, DTypesOf(own));
    if (!arg.number_attr.empty()) attrs.Set(arg.number_attr, std::ssize(own));
  }
  RUNNEL_DCHECK(rest.empty());
  return *graph_.AddNode(
      std::make_shared<NodeDef>(origin_.name, def, *def->CompleteAttrs(std::move(attrs)),
                                origin_.location),
      std::move(inputs), std::move(controls));
}

const Node* Builder::AddLike(Values inputs, const Attrs& changes, Nodes controls) const {
  auto def = std::make_shared<NodeDef>(origin_);
  for (const auto& [name, value] : changes) def->attrs.Set(name, value);
  return *graph_.AddNode(std::move(def), std::move(inputs), std::move(controls));
}

const Node* Builder::AddFused(std::string_view op, Values inputs,
                              std::shared_ptr<const FusedOpParams> params, Nodes controls) const {
  const OpDef* const def = *FindOp(op);
  std::vector<DType> results;
  results.reserve(params->outputs.size());
  for (const ValueInfo& output : params->outputs) results.push_back(output.dtype);
  const Attrs attrs = {{"Tin", DTypesOf(std::span(inputs).subspan(def->inputs.size() - 1))},
                       {"Tout", results}};
  return *graph_.AddNode(
      std::make_shared<NodeDef>(origin_.name, def, attrs, origin_.location, std::move(params)),
      std::move(inputs), std::move(controls));
}

Endpoint Builder::Vector(std::span<const int64_t> numbers) const {
  return Constant(*Tensor::FromValues({std::ssize(numbers)}, numbers));
}

Endpoint Builder::Reshape(Endpoint value, const Shape& shape) const {
  return value.info().shape == shape ? value : Add("Reshape", {value, Vector(shape.dims())});
}

}  // namespace runnel::passes
