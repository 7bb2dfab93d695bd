// In TensorFlow 1, a variable's node gives a reference. An op such as Assign changes the variable
// through it and hands it on, and any other op reads it. Each reference becomes a handle that waits
// for the write before it, and the node that had the name becomes a read of that handle.

#include <algorithm>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/op_registry.h"
#include "runnel/core/io/graph_def/legacy.h"
#include "runnel/core/io/graph_def/source_ops.h"

namespace runnel {
namespace {

bool IsLegacy(const SourceNode& node) {
  const StatusOr<const OpDef*> op = FindOp(node.op);
  return op.ok() && (*op)->Has(OpTrait::kLegacy);
}

bool IsVariable(const SourceNode& node) { return IsReferenceVariableOp(node.op); }

// These only hand a reference on, as their plain forms do a handle.
bool Forwards(const SourceNode& node) {
  return node.op.starts_with(kReferencePrefix) && IsLegacy(node);
}
std::string PlainForm(const SourceNode& forwarding) {
  return forwarding.op.substr(kReferencePrefix.size());
}

// The op that does the same to a resource, or null.
const OpDef* ResourceForm(const SourceNode& node) {
  if (!IsLegacy(node)) return nullptr;
  for (const std::string& name : ResourceFormNames(node.op)) {
    if (const StatusOr<const OpDef*> form = FindOp(name); form.ok()) return *form;
  }
  return nullptr;
}

// How many of the node's inputs, from the first on, must be references.
size_t CountReferences(const SourceNode& node, const OpDef* resource_form) {
  if (Forwards(node)) return IsMergeOp(PlainForm(node)) ? node.inputs.size() : 1;
  if (resource_form == nullptr) return 0;
  return std::ranges::count(resource_form->inputs, DType::kResource, &ArgDef::dtype);
}

class ReferenceConverter {
 public:
  explicit ReferenceConverter(SourceFunction& function)
      : function_(function), count_(static_cast<int>(function.nodes.size())) {}

  Status Convert() {
    for (int id = 0; id < count_; ++id) RUNNEL_RETURN_IF_ERROR(AddHandle(id));
    if (references_.empty()) return OkStatus();
    for (int id = 0; id < count_; ++id) RUNNEL_RETURN_IF_ERROR(Connect(id));
    return OkStatus();
  }

 private:
  struct Reference {
    // The node that gives the handle, once whatever the old node did is done.
    int handle;
    DType dtype;
  };

  SourceNode& At(int id) { return function_.nodes[id]; }

  int AddBeside(int id, std::string_view role, std::string op) {
    return function_.Add({.name = absl::StrCat(At(id).name, "/_", role),
                          .op = std::move(op),
                          .position = At(id).position});
  }

  Status AddHandle(int id) {
    const OpDef* form = ResourceForm(At(id));
    if (!IsVariable(At(id)) && !Forwards(At(id)) && (form == nullptr || !form->outputs.empty()))
      return OkStatus();
    const AttrValue* type = At(id).attrs.Find(IsVariable(At(id)) ? "dtype" : "T");
    if (type == nullptr) return InvalidArgument("node '", At(id).name, "' does not say its type");
    const DType dtype = *type->As<DType>();
    references_[id] = {
        Forwards(At(id)) ? id
                         : AddBeside(id, "handle", IsVariable(At(id)) ? "VarHandleOp" : "Identity"),
        dtype};
    if (!IsVariable(At(id))) return OkStatus();
    Attrs& attrs = At(references_[id].handle).attrs = At(id).attrs;
    if (!attrs.Find("shared_name") || attrs.Get<std::string>("shared_name").empty())
      attrs.Set("shared_name", At(id).name);
    if (IsOlderVariableOp(At(id).op) && attrs.Find("shape") &&
        attrs.Get<Shape>("shape").rank() == 0)
      attrs.Set("shape", Shape::UnknownRank());
    return OkStatus();
  }

  // The first `handles` inputs take handles, and the others values.
  Status MapInputs(int id, size_t handles) {
    if (At(id).inputs.size() < handles)
      return InvalidArgument("node '", At(id).name, "' has too few inputs");
    for (int& control : At(id).controls)
      control = references_.contains(control) ? references_[control].handle : control;
    for (size_t i = 0; i < At(id).inputs.size(); ++i) {
      const SourceEdge input = At(id).inputs[i];
      const auto found = references_.find(input.node);
      if (found == references_.end()) {
        if (i < handles)
          return InvalidArgument("input ", i, " of node '", At(id).name,
                                 "' must be a reference to a variable");
        continue;
      }
      SourceEdge mapped = {found->second.handle, input.index};
      if (i >= handles) {
        const int read = AddBeside(id, absl::StrCat("read_", i), "ReadVariableOp");
        At(read).inputs = {mapped};
        At(read).controls = At(id).controls;
        At(read).attrs = {{"dtype", found->second.dtype}};
        mapped = {read, 0};
      }
      At(id).inputs[i] = mapped;
    }
    return OkStatus();
  }

  // Whoever fetches the node by its name gets the value.
  void BecomeRead(int id) {
    const Reference reference = references_[id];
    At(id) = {.name = At(id).name,
              .op = "ReadVariableOp",
              .inputs = {{reference.handle, 0}},
              .attrs = {{"dtype", reference.dtype}},
              .position = At(id).position};
  }

  Status Connect(int id) {
    const OpDef* form = ResourceForm(At(id));
    RUNNEL_RETURN_IF_ERROR(MapInputs(id, CountReferences(At(id), form)));
    if (IsVariable(At(id))) {
      At(references_[id].handle).controls = At(id).controls;
      BecomeRead(id);
    } else if (Forwards(At(id))) {
      At(id).op = PlainForm(At(id));
      At(id).attrs.Set("T", DType::kResource);
    } else if (form != nullptr) {
      UseResourceForm(id, *form);
    }
    return OkStatus();
  }

  void UseResourceForm(int id, const OpDef& form) {
    const Attrs old = std::exchange(At(id).attrs, {});
    for (const auto& [name, value] : old) {
      if (form.FindAttr(name) != nullptr) At(id).attrs.Set(name, value);
    }
    At(id).op = form.name;
    if (!form.outputs.empty()) return;
    const int handle = At(id).inputs[0].node;
    if (old.Find("validate_shape") && !old.Get<bool>("validate_shape") &&
        IsVariableHandleOp(At(handle).op))
      At(handle).attrs.Set("shape", Shape::UnknownRank());
    SourceNode write = At(id);
    write.name += "/_write";
    const int written = function_.Add(std::move(write));
    At(references_[id].handle).inputs = {At(id).inputs[0]};
    At(references_[id].handle).controls = {written};
    BecomeRead(id);
  }

  SourceFunction& function_;
  const int count_;
  std::map<int, Reference> references_;
};

}  // namespace

Status ConvertReferences(SourceFunction& function) {
  return ReferenceConverter(function).Convert();
}

}  // namespace runnel
