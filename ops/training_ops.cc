// Optimizers' updates. Each changes its variables in one pass, atomically.

#include "runnel/ops/common.h"

namespace runnel {
namespace {

// The variables and the gradient have one shape, except that a sparse gradient has a row for each
// of its indices. The other inputs are scalars.
Status UpdateShape(ShapeContext& c) {
  const DType dtype = c.attrs().Get<DType>("T");
  const bool is_sparse = c.attrs().Find("Tindices") != nullptr;
  Shape shape = Shape::UnknownRank();
  for (int i = 0; i < c.num_inputs(); ++i) {
    const std::string& name = c.call().node.InputDef(i).name;
    if (c.dtype(i) == DType::kResource) {
      RUNNEL_ASSIGN_OR_RETURN(const Shape own, VariableShapeOf(c, i, dtype, "update"));
      if (!own.IsCompatibleWith(shape))
        return InvalidArgument("'", name, "' has shape ", own, ", but 'var' has ", shape);
      shape = MergeShapes(shape, own);
    } else if (name == "indices") {
      RUNNEL_RETURN_IF_ERROR(c.RequireRankAtLeast(i - 1, 1));
      RUNNEL_RETURN_IF_ERROR(RequireShape(c, i, {c.shape(i - 1).dim(0)}));
    } else if (name == "grad" || name == "delta") {
      RUNNEL_RETURN_IF_ERROR(RequireShape(
          c, i, is_sparse && shape.rank() > 0 ? WithDim(shape, 0, kUnknownDim) : shape));
    } else {
      RUNNEL_RETURN_IF_ERROR(c.RequireScalar(i));
    }
  }
  return OkStatus();
}

void Update(OpBuilder& op, std::initializer_list<const char*> variables,
            std::initializer_list<std::string_view> operands) {
  for (const char* name : variables) op.Input(absl::StrCat(name, ": resource")).Writes(name);
  for (const std::string_view name : operands) {
    op.Input(absl::StrCat(name, name == "indices" ? ": Tindices" : ": T"));
    if (name == "indices") op.Attr("Tindices: {int32, int64}");
  }
  op.Attr("T: {float, double}").ShapeFn(UpdateShape);
}

void Nesterov(OpBuilder& op) { op.Attr("use_nesterov: bool = false"); }
void UpdateSlots(OpBuilder& op) { op.Attr("update_slots: bool = true"); }
void ScaledLinear(OpBuilder& op) { op.Attr("multiply_linear_by_lr: bool = false"); }

void GradientDescent(OpBuilder& op) { Update(op, {"var"}, {"alpha", "delta"}); }
void Momentum(OpBuilder& op) {
  Update(op.With(Nesterov), {"var", "accum"}, {"lr", "grad", "momentum"});
}
void Adam(OpBuilder& op) {
  Update(op.With(Nesterov), {"var", "m", "v"},
         {"beta1_power", "beta2_power", "lr", "beta1", "beta2", "epsilon", "grad"});
}
void Adagrad(OpBuilder& op) { Update(op.With(UpdateSlots), {"var", "accum"}, {"lr", "grad"}); }
void RmsProp(OpBuilder& op) {
  Update(op, {"var", "ms", "mom"}, {"lr", "rho", "momentum", "epsilon", "grad"});
}

RUNNEL_OP("ResourceApplyGradientDescent").Doc("var -= alpha * delta.").With(GradientDescent);

RUNNEL_OP("ResourceApplyMomentum")
    .Doc(
        "accum = momentum * accum + grad, and then var -= lr * accum. With `use_nesterov`, var -= "
        "lr * (grad + momentum * accum).")
    .With(Momentum);

RUNNEL_OP("ResourceSparseApplyMomentum")
    .Doc("ResourceApplyMomentum, for the rows at `indices`.")
    .With(Nesterov)
    .With([](OpBuilder& op) {
      Update(op, {"var", "accum"}, {"lr", "grad", "indices", "momentum"});
    });

RUNNEL_OP("ResourceApplyKerasMomentum")
    .Doc(
        "accum = momentum * accum - lr * grad, and then var += accum. With `use_nesterov`, var += "
        "momentum * accum - lr * grad.")
    .With(Momentum);

RUNNEL_OP("ResourceApplyAdam")
    .Doc(
        "m and v move towards grad and its square by 1 - beta1 and 1 - beta2. Then var -= lr * "
        "sqrt(1 - beta2_power) / (1 - beta1_power) * m / (sqrt(v) + epsilon). With `use_nesterov`, "
        "the m in that moves once more.")
    .With(Adam);

RUNNEL_OP("ResourceApplyAdagrad")
    .Doc("accum += grad^2 if `update_slots`, and then var -= lr * grad / sqrt(accum).")
    .With(Adagrad);

RUNNEL_OP("ResourceApplyAdagradV2")
    .Doc("ResourceApplyAdagrad, with `epsilon` added to the root.")
    .With(UpdateSlots)
    .With([](OpBuilder& op) { Update(op, {"var", "accum"}, {"lr", "epsilon", "grad"}); });

RUNNEL_OP("ResourceSparseApplyAdagrad")
    .Doc("ResourceApplyAdagrad, for the rows at `indices`.")
    .With(UpdateSlots)
    .With([](OpBuilder& op) { Update(op, {"var", "accum"}, {"lr", "grad", "indices"}); });

RUNNEL_OP("ResourceSparseApplyAdagradV2")
    .Doc("ResourceApplyAdagradV2, for the rows at `indices`.")
    .With(UpdateSlots)
    .With([](OpBuilder& op) {
      Update(op, {"var", "accum"}, {"lr", "epsilon", "grad", "indices"});
    });

RUNNEL_OP("ResourceApplyAdadelta")
    .Doc(
        "accum moves towards grad^2 by 1 - rho. With step = grad * sqrt(accum_update + epsilon) / "
        "sqrt(accum + epsilon), var -= lr * step, and accum_update moves towards step^2.")
    .With([](OpBuilder& op) {
      Update(op, {"var", "accum", "accum_update"}, {"lr", "rho", "epsilon", "grad"});
    });

RUNNEL_OP("ResourceApplyRMSProp")
    .Doc(
        "ms moves towards grad^2 by 1 - rho. Then mom = momentum * mom + lr * grad / sqrt(ms + "
        "epsilon), and var -= mom.")
    .With(RmsProp);

RUNNEL_OP("ResourceSparseApplyRMSProp")
    .Doc("ResourceApplyRMSProp, for the rows at `indices`.")
    .With([](OpBuilder& op) {
      Update(op, {"var", "ms", "mom"}, {"lr", "rho", "momentum", "epsilon", "grad", "indices"});
    });

RUNNEL_OP("ResourceApplyCenteredRMSProp")
    .Doc("ResourceApplyRMSProp, with ms - mg^2 under the root, where mg moves towards grad.")
    .With([](OpBuilder& op) {
      Update(op, {"var", "mg", "ms", "mom"}, {"lr", "rho", "momentum", "epsilon", "grad"});
    });

RUNNEL_OP("ResourceApplyFtrl")
    .Doc(
        "A step of FTRL-Proximal (McMahan et al., 2013), whose learning rate is lr * "
        "accum^lr_power.")
    .With(ScaledLinear)
    .With([](OpBuilder& op) {
      Update(op, {"var", "accum", "linear"}, {"grad", "lr", "l1", "l2", "lr_power"});
    });

RUNNEL_OP("ResourceSparseApplyFtrl")
    .Doc("ResourceApplyFtrl, for the rows at `indices`.")
    .With(ScaledLinear)
    .With([](OpBuilder& op) {
      Update(op, {"var", "accum", "linear"}, {"grad", "indices", "lr", "l1", "l2", "lr_power"});
    });

void OnReferences(OpBuilder& op) { op.Output("out: T").Trait(OpTrait::kLegacy); }

RUNNEL_OP("ApplyGradientDescent")
    .Doc("ResourceApplyGradientDescent, for a reference.")
    .With(GradientDescent)
    .With(OnReferences);
RUNNEL_OP("ApplyMomentum")
    .Doc("ResourceApplyMomentum, for references.")
    .With(Momentum)
    .With(OnReferences);
RUNNEL_OP("ApplyAdam").Doc("ResourceApplyAdam, for references.").With(Adam).With(OnReferences);
RUNNEL_OP("ApplyAdagrad")
    .Doc("ResourceApplyAdagrad, for references.")
    .With(Adagrad)
    .With(OnReferences);
RUNNEL_OP("ApplyRMSProp")
    .Doc("ResourceApplyRMSProp, for references.")
    .With(RmsProp)
    .With(OnReferences);

}  // namespace
}  // namespace runnel
