// Ops that differ from others only in how TensorFlow manages their memory.

#include "runnel/core/base/errors.h"
#include "runnel/core/io/graph_def/legacy.h"
#include "runnel/core/io/graph_def/source_ops.h"

namespace runnel {
namespace {

Attrs Pick(const Attrs& attrs, std::initializer_list<std::string_view> names) {
  Attrs picked;
  for (const std::string_view name : names) {
    if (const AttrValue* value = attrs.Find(name)) picked.Set(name, *value);
  }
  return picked;
}

void ConvertAccumulation(SourceFunction& function, int id) {
  SourceNode sum = function.nodes[id];
  const Attrs declared = Pick(sum.attrs, {"T", "shape"});
  sum.name += "/sum";
  sum.op = "AddN";
  sum.attrs = Pick(sum.attrs, {"N", "T"});
  const int sum_id = function.Add(std::move(sum));
  SourceNode& node = function.nodes[id];
  node.op = "EnsureShape";
  node.attrs = declared;
  node.inputs = {{sum_id, 0}};
}

// Nothing that gives a handle may have inputs, so its two become attributes.
Status ConvertDenseTable(const SourceFunction& function, SourceNode& node) {
  if (node.inputs.size() != 2) return InvalidArgument("node '", node.name, "' needs two inputs");
  node.attrs =
      Pick(node.attrs, {"container", "shared_name", "key_dtype", "value_dtype", "value_shape"});
  for (int i = 0; const char* name : {"empty_key", "deleted_key"}) {
    const SourceNode& source = function.nodes[node.inputs[i++].node];
    const AttrValue* const value = IsConstOp(source.op) ? source.attrs.Find("value") : nullptr;
    if (value == nullptr || value->As<Tensor>() == nullptr ||
        value->As<Tensor>()->shape().rank() != 0) {
      return Unimplemented("the ", name, " of the ", node.op, " '", node.name,
                           "' must be a constant scalar");
    }
    node.attrs.Set(name, *value);
  }
  node.op = "_DenseHashTable";
  node.inputs.clear();
  return OkStatus();
}

}  // namespace

Status ConvertAliases(SourceFunction& function) {
  for (int id = 0; id < std::ssize(function.nodes); ++id) {
    SourceNode& node = function.nodes[id];
    if (node.op == "DeepCopy") {
      node.op = "Snapshot";
    } else if (node.op == "AnonymousHashTable") {
      node.op = "HashTableV2";
    } else if (node.op == "MutableDenseHashTableV2") {
      RUNNEL_RETURN_IF_ERROR(ConvertDenseTable(function, node));
    } else if (node.op == "AccumulateNV2") {
      ConvertAccumulation(function, id);
    }
  }
  return OkStatus();
}

}  // namespace runnel
