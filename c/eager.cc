// Eager ops, each of which is one call to an eager Scope.

#include <algorithm>
#include <random>

#include <absl/strings/match.h>

#include "runnel/c/options.h"
#include "runnel/c/status.h"
#include "runnel/c/tensor.h"
#include "runnel/cc/graph/add_op.h"
#include "runnel/cc/graph/find_op.h"
#include "runnel/core/io/graph_def/attr_protos.h"
#include "runnel/core/io/tensor_proto.h"

struct TFE_Context {
  runnel::Scope scope;
};

struct TFE_TensorHandle {
  runnel::Tensor value;
  // For a resource, since an op needs to know what is behind it.
  runnel::Output resource = {};
};

struct TFE_Op {
  runnel::Scope scope;
  const runnel::OpDef* def;
  std::vector<runnel::Input> inputs = {};
  // How many each call added.
  std::vector<int> group_sizes = {};
  // In a file's form, so that the same hints are passed over as in a file.
  runnel::proto::NodeDef node = {};
};

namespace runnel::c {
namespace {

// As the `shared_name` of a resource, it asks for one that is not shared.
constexpr std::string_view kAnonymousName = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

// Empty, whatever it held.
proto::AttrValue& NewAttr(TFE_Op* op, std::string_view name) {
  auto& attrs = *op->node.mutable_attr();
  const auto known = std::ranges::find(attrs, name, &proto::NodeDef::Attr::key);
  proto::NodeDef::Attr& attr = known == attrs.end() ? *attrs.Add() : *known;
  attr.Clear();
  attr.set_key(name);
  return *attr.mutable_value();
}

proto::AttrValue::ListValue& NewList(TFE_Op* op, std::string_view name) {
  return *NewAttr(op, name).mutable_list();
}

Status WriteShape(const int64_t* dims, int num_dims, proto::TensorShapeProto& message) {
  RUNNEL_ASSIGN_OR_RETURN(const Shape shape, ShapeOf(dims, num_dims));
  ShapeToProto(shape, message);
  return OkStatus();
}

Status CheckHandle(const TFE_TensorHandle* handle) {
  return handle == nullptr ? InvalidArgument("the TFE_TensorHandle is null") : OkStatus();
}

template <typename T, typename Read>
T OfHandle(T fallback, const TFE_TensorHandle* handle, TF_Status* status, const Read& read) {
  return ReportOr(fallback, status, [&]() -> StatusOr<T> {
    RUNNEL_RETURN_IF_ERROR(CheckHandle(handle));
    return read(handle->value);
  });
}

// The items of a list may also be added one by one, if an attribute says how many there are.
StatusOr<std::vector<std::span<const Input>>> ArgumentsOf(const TFE_Op& op, const Attrs& attrs) {
  const std::vector<ArgDef>& args = op.def->inputs;
  std::vector<std::span<const Input>> arguments;
  std::span<const Input> rest = op.inputs;
  for (size_t i = 0; i < args.size(); ++i) {
    size_t size = 1;
    if (args[i].is_list() && attrs.Find(args[i].number_attr + args[i].type_list_attr)) {
      size = args[i].Size(attrs);
    } else if (op.group_sizes.size() == args.size()) {
      size = op.group_sizes[i];
    }
    if (size > rest.size()) return InvalidArgument("its input '", args[i].name, "' is missing");
    arguments.push_back(std::exchange(rest, rest.subspan(size)).first(size));
  }
  if (!rest.empty()) return InvalidArgument("it is given ", rest.size(), " inputs too many");
  return arguments;
}

StatusOr<Operation> Execute(const TFE_Op& op) {
  SourceNode node = {.name = op.def->name, .op = op.def->name};
  int64_t spare_bytes = 0;
  RUNNEL_RETURN_IF_ERROR(ReadAttrs(op.node, *op.def, node, spare_bytes));
  if (!node.unsupported.empty())
    return Unimplemented("Runnel does not support ", *node.unsupported.begin());
  const auto arguments = ArgumentsOf(op, node.attrs);
  if (!arguments.ok()) return arguments.status().WithContext("op " + op.def->name);
  Operation result = internal::AddOp(internal::ScopeState::Of(op.scope), op.def->name, *arguments,
                                     std::move(node.attrs), Location());
  if (result.ok()) return result;
  op.scope.TakeStatus().IgnoreError();
  return result.status();
}

}  // namespace
}  // namespace runnel::c

namespace c = runnel::c;
using runnel::Status;
using runnel::StatusOr;
using runnel::Tensor;

TFE_Context* TFE_NewContext(const TFE_ContextOptions* options, TF_Status* status) {
  return c::ReportOr<TFE_Context*>(nullptr, status, [&]() -> StatusOr<TFE_Context*> {
    // These ops are the program's own and no model's, so they may read what it may.
    const auto scope =
        runnel::Scope::NewEagerScope({.seed = std::random_device()(),
                                      .threads = options == nullptr ? 0 : options->config.threads,
                                      .readable_folders = {"/"}});
    RUNNEL_RETURN_IF_ERROR(scope.status());
    return new TFE_Context{scope};
  });
}

void TFE_DeleteContext(TFE_Context* context) { delete context; }

TFE_TensorHandle* TFE_NewTensorHandle(const TF_Tensor* tensor, TF_Status* status) {
  return c::ReportOr<TFE_TensorHandle*>(nullptr, status, [&]() -> StatusOr<TFE_TensorHandle*> {
    RUNNEL_ASSIGN_OR_RETURN(Tensor value, c::ShareFromC(tensor));
    return new TFE_TensorHandle{std::move(value)};
  });
}

TF_Tensor* TFE_TensorHandleResolve(TFE_TensorHandle* handle, TF_Status* status) {
  return c::OfHandle<TF_Tensor*>(
      nullptr, handle, status, [](const Tensor& value) { return c::ShareWithC(value)->release(); });
}

TFE_TensorHandle* TFE_TensorHandleCopySharingTensor(TFE_TensorHandle* handle, TF_Status* status) {
  return c::OfHandle<TFE_TensorHandle*>(
      nullptr, handle, status, [&](const Tensor&) { return new TFE_TensorHandle(*handle); });
}

void TFE_DeleteTensorHandle(TFE_TensorHandle* handle) { delete handle; }

TF_DataType TFE_TensorHandleDataType(TFE_TensorHandle* handle) {
  return static_cast<TF_DataType>(handle->value.dtype());
}

int TFE_TensorHandleNumDims(TFE_TensorHandle* handle, TF_Status* status) {
  return c::OfHandle(-1, handle, status, [](const Tensor& value) { return value.shape().rank(); });
}

int64_t TFE_TensorHandleDim(TFE_TensorHandle* handle, int axis, TF_Status* status) {
  return c::OfHandle<int64_t>(-1, handle, status, [&](const Tensor& value) -> StatusOr<int64_t> {
    if (axis >= 0 && axis < value.shape().rank()) return value.shape().dim(axis);
    return runnel::InvalidArgument("the shape ", value.shape(), " has no axis ", axis);
  });
}

int64_t TFE_TensorHandleNumElements(TFE_TensorHandle* handle, TF_Status* status) {
  return c::OfHandle<int64_t>(-1, handle, status,
                              [](const Tensor& value) { return value.num_elements(); });
}

const char* TFE_TensorHandleDeviceName(TFE_TensorHandle* handle, TF_Status* status) {
  return c::OfHandle<const char*>(nullptr, handle, status,
                                  [](const Tensor&) { return c::kDeviceName; });
}

const char* TFE_TensorHandleBackingDeviceName(TFE_TensorHandle* handle, TF_Status* status) {
  return TFE_TensorHandleDeviceName(handle, status);
}

TFE_Op* TFE_NewOp(TFE_Context* context, const char* type, TF_Status* status) {
  return c::ReportOr<TFE_Op*>(nullptr, status, [&]() -> StatusOr<TFE_Op*> {
    if (context == nullptr) return runnel::InvalidArgument("the TFE_Context is null");
    RUNNEL_ASSIGN_OR_RETURN(const auto* def, runnel::internal::FindOpOrLoadPlugins(type));
    if (def->is_internal()) return runnel::NotFound("the op ", type, " is only Runnel's own");
    return new TFE_Op{context->scope, def};
  });
}

void TFE_DeleteOp(TFE_Op* op) { delete op; }

void TFE_OpSetDevice(TFE_Op* /*op*/, const char* device, TF_Status* status) {
  c::Report(status, [&] {
    if (device == nullptr || *device == '\0' || absl::StrContainsIgnoreCase(device, "CPU"))
      return runnel::OkStatus();
    return runnel::InvalidArgument("there is no device '", device, "', only ", c::kDeviceName);
  });
}

void TFE_OpAddInput(TFE_Op* op, TFE_TensorHandle* input, TF_Status* status) {
  TFE_OpAddInputList(op, &input, 1, status);
}

void TFE_OpAddInputList(TFE_Op* op, TFE_TensorHandle** inputs, int count, TF_Status* status) {
  c::Report(status, [&]() -> Status {
    if (op == nullptr) return runnel::InvalidArgument("the TFE_Op is null");
    const std::span handles = c::SpanOf(inputs, count);
    for (const TFE_TensorHandle* handle : handles) RUNNEL_RETURN_IF_ERROR(c::CheckHandle(handle));
    for (const TFE_TensorHandle* handle : handles) {
      op->inputs.push_back(handle->resource.ok() ? runnel::Input(handle->resource)
                                                 : runnel::Input(handle->value));
    }
    op->group_sizes.push_back(static_cast<int>(handles.size()));
    return runnel::OkStatus();
  });
}

void TFE_OpSetAttrString(TFE_Op* op, const char* name, const void* value, size_t length) {
  const std::string_view text = c::BytesOf(value, length);
  const bool is_anonymous = text == c::kAnonymousName && std::string_view(name) == "shared_name";
  c::NewAttr(op, name).set_s(is_anonymous ? "" : text);
}

void TFE_OpSetAttrInt(TFE_Op* op, const char* name, int64_t value) {
  c::NewAttr(op, name).set_i(value);
}

void TFE_OpSetAttrFloat(TFE_Op* op, const char* name, float value) {
  c::NewAttr(op, name).set_f(value);
}

void TFE_OpSetAttrBool(TFE_Op* op, const char* name, unsigned char value) {
  c::NewAttr(op, name).set_b(value != 0);
}

void TFE_OpSetAttrType(TFE_Op* op, const char* name, TF_DataType value) {
  c::NewAttr(op, name).set_type(static_cast<runnel::proto::DataType>(value));
}

void TFE_OpSetAttrShape(TFE_Op* op, const char* name, const int64_t* dims, int num_dims,
                        TF_Status* status) {
  c::Report(status,
            [&] { return c::WriteShape(dims, num_dims, *c::NewAttr(op, name).mutable_shape()); });
}

void TFE_OpSetAttrTensor(TFE_Op* op, const char* name, TF_Tensor* value, TF_Status* status) {
  c::Report(status, [&]() -> Status {
    RUNNEL_ASSIGN_OR_RETURN(const Tensor tensor, c::BorrowFromC(value));
    return runnel::TensorToProto(tensor, *c::NewAttr(op, name).mutable_tensor());
  });
}

void TFE_OpSetAttrStringList(TFE_Op* op, const char* name, const void* const* values,
                             const size_t* lengths, int count) {
  auto& list = c::NewList(op, name);
  for (int i = 0; i < count; ++i) list.add_s(c::BytesOf(values[i], lengths[i]));
}

void TFE_OpSetAttrIntList(TFE_Op* op, const char* name, const int64_t* values, int count) {
  c::NewList(op, name).mutable_i()->Add(values, values + std::max(count, 0));
}

void TFE_OpSetAttrFloatList(TFE_Op* op, const char* name, const float* values, int count) {
  c::NewList(op, name).mutable_f()->Add(values, values + std::max(count, 0));
}

void TFE_OpSetAttrTypeList(TFE_Op* op, const char* name, const TF_DataType* values, int count) {
  c::NewList(op, name).mutable_type()->Add(values, values + std::max(count, 0));
}

void TFE_OpSetAttrShapeList(TFE_Op* op, const char* name, const int64_t** dims, const int* num_dims,
                            int count, TF_Status* status) {
  c::Report(status, [&]() -> Status {
    auto& list = c::NewList(op, name);
    for (int i = 0; i < count; ++i)
      RUNNEL_RETURN_IF_ERROR(c::WriteShape(dims[i], num_dims[i], *list.add_shape()));
    return runnel::OkStatus();
  });
}

void TFE_Execute(TFE_Op* op, TFE_TensorHandle** results, int* num_results, TF_Status* status) {
  c::Report(status, [&]() -> Status {
    if (op == nullptr) return runnel::InvalidArgument("the TFE_Op is null");
    RUNNEL_ASSIGN_OR_RETURN(const runnel::Operation done, c::Execute(*op));
    if (done.num_outputs() > *num_results) {
      return runnel::InvalidArgument(op->def->name, " has ", done.num_outputs(),
                                     " results, but there is room for ", *num_results);
    }
    *num_results = done.num_outputs();
    for (int i = 0; i < *num_results; ++i) {
      const runnel::Output output = done.output(i);
      results[i] = new TFE_TensorHandle{*output.tensor()};
      if (output.dtype() == runnel::DType::kResource) results[i]->resource = output;
    }
    // As in TensorFlow, the op can be given new inputs and run again.
    op->inputs.clear();
    op->group_sizes.clear();
    return runnel::OkStatus();
  });
}
