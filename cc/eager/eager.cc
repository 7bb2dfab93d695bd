#include "runnel/cc/eager/eager.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "runnel/cc/eager/eager_key.h"
#include "runnel/cc/eager/tape.h"
#include "runnel/cc/graph/find_op.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/op_registry.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/runtime/eager_context.h"
#include "runnel/core/runtime/variable_resource.h"

namespace runnel::internal {
namespace {

bool CarriesGradient(const Tensor& value) {
  return IsFloating(value.dtype()) || IsComplex(value.dtype()) ||
         value.dtype() == DType::kResource || value.dtype() == DType::kVariant;
}

const ValueInfo& InfoOf(const Output& output) { return GraphAccess::EndpointOf(output).info(); }

class EagerCall {
 public:
  EagerCall(const ScopeState& scope, std::string_view type, Arguments arguments, Location location)
      : scope_(scope), type_(type), arguments_(arguments), location_(location) {}

  StatusOr<Operation> Run(Attrs&& attrs) {
    RUNNEL_RETURN_IF_ERROR(CheckOperands());
    EagerContext& context = *scope_.builder->eager();
    const EagerKey key(type_, arguments_, attrs);
    std::shared_ptr<const EagerOp> op = context.Find(key.bytes());
    if (op != nullptr) RUNNEL_RETURN_IF_ERROR(Resolve(*op->def(), op->input_dtypes()));
    // A variable may hold another shape than it did, if it declares only part of one.
    if (op == nullptr || !op->Fits(inputs_)) {
      RUNNEL_ASSIGN_OR_RETURN(op, Prepare(std::move(attrs)));
      context.Remember(key.bytes(), op);
    }
    absl::InlinedVector<Tensor, 2> outputs(op->num_outputs());
    RUNNEL_RETURN_IF_ERROR(AtLocation(location_, op->Run(inputs_, outputs)));
    const bool is_recorded = is_taped_ && std::ranges::any_of(inputs_, CarriesGradient) &&
                             std::ranges::any_of(outputs, CarriesGradient);
    Operation result = EagerResult(scope_, op->def(), outputs);
    RUNNEL_DCHECK(!is_taped_ || taped_inputs_.size() == inputs_.size());
    if (is_recorded) Tape::Record({result, std::move(taped_inputs_)});
    return result;
  }

 private:
  Status Blame(const Status& error) const {
    return AtLocation(location_, error.WithContext(absl::StrCat("op ", type_)));
  }

  // An earlier op's error is passed on as it is, since it already says where it arose.
  Status Check(const Operation& operand) const {
    return operand.empty() ? Blame(operand.status()) : operand.status();
  }

  Status CheckOperands() const {
    for (const Operation& dependency : scope_.control_dependencies)
      RUNNEL_RETURN_IF_ERROR(Check(dependency));
    for (const std::span<const Input> list : arguments_) {
      for (const Input& input : list) {
        if (input.literal() != nullptr || GraphAccess::IsEager(input.output())) continue;
        RUNNEL_RETURN_IF_ERROR(Check(input.output()));
        return Blame(scope_.Import(input.output()).status());
      }
    }
    return OkStatus();
  }

  StatusOr<std::shared_ptr<const EagerOp>> Prepare(Attrs attrs) {
    NodeDef def;
    def.name = type_;
    const StatusOr<const OpDef*> op = FindOpOrLoadPlugins(type_);
    if (!op.ok()) return AtLocation(location_, op.status());
    def.op = *op;
    StatusOr<Attrs> bound = BindAttrs(*def.op, arguments_, std::move(attrs));
    if (!bound.ok()) return AtLocation(location_, def.Blame(bound.status()));
    def.attrs = std::move(*bound);
    std::vector<DType> dtypes;
    for (const ArgDef& arg : def.op->inputs) {
      for (int i = 0, size = arg.Size(def.attrs); i < size; ++i)
        dtypes.push_back(arg.TypeAt(def.attrs, i));
    }
    RUNNEL_RETURN_IF_ERROR(Resolve(def, dtypes));
    auto prepared = EagerOp::Prepare(std::move(def), inputs_, scope_.builder->eager()->host());
    if (!prepared.ok()) return AtLocation(location_, prepared.status());
    return prepared;
  }

  Status Resolve(const NodeDef& def, std::span<const DType> dtypes) {
    inputs_.clear();
    taped_inputs_.clear();
    if (is_taped_) taped_inputs_.reserve(dtypes.size());
    for (const std::span<const Input> list : arguments_) {
      for (const Input& input : list) {
        const int index = static_cast<int>(inputs_.size());
        const Status status = Append(input, dtypes[index]);
        if (!status.ok())
          return AtLocation(
              location_, def.Blame(status.WithContext("input '" + def.InputDef(index).name + "'")));
      }
    }
    return OkStatus();
  }

  Status Append(const Input& input, DType wanted) {
    if (const Literal* literal = input.literal()) {
      RUNNEL_ASSIGN_OR_RETURN(inputs_.emplace_back(), literal->ToTensor(wanted));
      if (is_taped_) taped_inputs_.push_back(EagerConstant(scope_, inputs_.back()));
      return OkStatus();
    }
    const ValueInfo& info = InfoOf(input.output());
    if (info.dtype == DType::kResource && !IsEagerOf(input.output(), scope_.builder))
      RUNNEL_RETURN_IF_ERROR(Guests::Receive(*scope_.builder, input.output()));
    if (!input.is_variable() || wanted == DType::kResource) {
      inputs_.push_back(info.constant);
      if (is_taped_) taped_inputs_.push_back(input.output());
    } else if (is_taped_) {
      taped_inputs_.push_back(RunEagerly(scope_, "ReadVariableOp", std::array{std::span(&input, 1)},
                                         {{"dtype", info.handle.dtype}}, location_)
                                  .output(0));
      RUNNEL_ASSIGN_OR_RETURN(inputs_.emplace_back(), taped_inputs_.back().tensor());
    } else {
      RUNNEL_ASSIGN_OR_RETURN(const VariableResource* variable,
                              VariableResource::Of(info.constant));
      RUNNEL_ASSIGN_OR_RETURN(inputs_.emplace_back(), variable->Read(info.handle.dtype));
    }
    return OkStatus();
  }

  const ScopeState& scope_;
  const std::string_view type_;
  const Arguments arguments_;
  const Location location_;
  const bool is_taped_ = Tape::Innermost() != nullptr;
  absl::InlinedVector<Tensor, 4> inputs_;
  std::vector<Output> taped_inputs_;
};

}  // namespace

Operation RunEagerly(const ScopeState& scope, std::string_view type, Arguments arguments,
                     Attrs attrs, Location location) {
  StatusOr<Operation> result = CatchExceptions(
      [&] { return EagerCall(scope, type, arguments, location).Run(std::move(attrs)); });
  return result.ok() ? std::move(*result) : FailWith(scope, result.status());
}

Operation EagerResult(const ScopeState& scope, std::shared_ptr<const NodeDef> def,
                      std::span<Tensor> values, bool is_trainable) {
  // Zeroing it first would be 3% of a small op.
  auto node = std::make_shared_for_overwrite<EagerNode>();
  node->graph = nullptr;
  node->id = 0;
  node->awaits_values = false;
  node->def = std::move(def);
  node->builder = scope.builder;
  node->is_trainable = is_trainable;
  node->outputs = {values.size(), [&](std::span<ValueInfo> outputs) {
                     for (size_t i = 0; i < values.size(); ++i) {
                       outputs[i].dtype = values[i].dtype();
                       outputs[i].shape = values[i].shape();
                       if (values[i].dtype() == DType::kResource)
                         outputs[i].handle = ValueInfo::Of(values[i]).handle;
                       outputs[i].constant = std::move(values[i]);
                     }
                   }};
  return GraphAccess::Adopt(std::move(node));
}

Output EagerConstant(const ScopeState& scope, Tensor value) {
  static const auto* const kDef = new std::shared_ptr<const NodeDef>(
      std::make_shared<NodeDef>("Const", *FindOp("Const"), Attrs(), Location()));
  const Status kept = RetainAll(std::span(&value, 1));
  return GraphAccess::OutputOf(kept.ok() ? EagerResult(scope, *kDef, std::span(&value, 1))
                                         : FailWith(scope, kept));
}

}  // namespace runnel::internal
