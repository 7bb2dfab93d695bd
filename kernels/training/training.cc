// Optimizers' updates, in place. Each is a rule for a row of elements, which serves the dense and
// the sparse op alike.

#include <cmath>

#include "runnel/core/runtime/variable_resource.h"
#include "runnel/kernels/simd/optimizer_rows.h"
#include "runnel/kernels/support/common.h"
#include "runnel/kernels/support/variable_update.h"

namespace runnel {
namespace {

// -1 if the op has none of that name.
int InputNamed(const KernelContext& ctx, std::string_view name) {
  const std::vector<ArgDef>& inputs = ctx.call().node.op->inputs;
  const auto found = std::ranges::find(inputs, name, &ArgDef::name);
  return found == inputs.end() ? -1 : static_cast<int>(found - inputs.begin());
}

// The scalar inputs and the switches of an op, by name. One that it lacks is 0.
template <typename T>
class Settings {
 public:
  explicit Settings(const KernelContext& ctx) : ctx_(ctx) {}

  T operator[](std::string_view name) const {
    const int input = InputNamed(ctx_, name);
    return input < 0 ? 0 : ctx_.input<T>(input)[0];
  }
  bool Has(const char* attr) const { return ctx_.attrs().Get<bool>(attr); }

 private:
  const KernelContext& ctx_;
};

template <typename T>
Status Apply(KernelContext& ctx, simd::OptimizerRule<T> rule,
             const simd::OptimizerSettings<T>& settings) {
  const Tensor& gradient = ctx.input(std::max(InputNamed(ctx, "grad"), InputNamed(ctx, "delta")));
  const auto variables =
      static_cast<int>(std::ranges::count(ctx.call().node.op->inputs, true, &ArgDef::is_written));
  const auto apply = [&](std::span<Tensor* const> values, int64_t to, int64_t from, int64_t count) {
    simd::OptimizerRow<T> row = {
        .state = {}, .gradient = static_cast<const T*>(gradient.data()) + from, .size = count};
    for (int i = 0; i < variables; ++i)
      row.state[i] = static_cast<T*>(MutableData(*values[i])) + to;
    rule(settings, row);
  };
  if (const int indices = InputNamed(ctx, "indices"); indices >= 0) {
    return UpdateRows(ctx, variables, ctx.input(indices), gradient, /*may_be_scalar=*/false, apply);
  }
  return UpdateElementwise(
      ctx, variables, gradient, /*cost=*/2 * variables - 1,
      [&](auto values, int64_t begin, int64_t end) { apply(values, begin, begin, end - begin); });
}

template <typename T>
Status GradientDescent(KernelContext& ctx) {
  const Settings<T> settings(ctx);
  return Apply<T>(ctx, simd::GetOptimizerRules<T>().gradient_descent, {.rate = settings["alpha"]});
}
RUNNEL_TYPED_KERNEL("ResourceApplyGradientDescent", GradientDescent, FloatTypes);

template <typename T>
Status Momentum(KernelContext& ctx) {
  const Settings<T> settings(ctx);
  return Apply<T>(ctx, simd::GetOptimizerRules<T>().momentum,
                  {.rate = settings["lr"],
                   .momentum = settings["momentum"],
                   .nesterov = settings.Has("use_nesterov")});
}
RUNNEL_TYPED_KERNEL("ResourceApplyMomentum", Momentum, FloatTypes);
RUNNEL_TYPED_KERNEL("ResourceSparseApplyMomentum", Momentum, FloatTypes);

template <typename T>
Status Adam(KernelContext& ctx) {
  const Settings<T> settings(ctx);
  const T correction = std::sqrt(1 - settings["beta2_power"]) / (1 - settings["beta1_power"]);
  return Apply<T>(ctx, simd::GetOptimizerRules<T>().adam,
                  {.rate = settings["lr"] * correction,
                   .momentum = settings["beta1"],
                   .rho = settings["beta2"],
                   .epsilon = settings["epsilon"],
                   .nesterov = settings.Has("use_nesterov")});
}
RUNNEL_TYPED_KERNEL("ResourceApplyAdam", Adam, FloatTypes);

template <typename T>
Status KerasMomentum(KernelContext& ctx) {
  const Settings<T> settings(ctx);
  return Apply<T>(ctx, simd::GetOptimizerRules<T>().keras_momentum,
                  {.rate = settings["lr"],
                   .momentum = settings["momentum"],
                   .nesterov = settings.Has("use_nesterov")});
}
RUNNEL_TYPED_KERNEL("ResourceApplyKerasMomentum", KerasMomentum, FloatTypes);

template <typename T>
Status Adagrad(KernelContext& ctx) {
  const Settings<T> settings(ctx);
  return Apply<T>(ctx, simd::GetOptimizerRules<T>().adagrad,
                  {.rate = settings["lr"],
                   .epsilon = settings["epsilon"],
                   .freezes_slots = !settings.Has("update_slots")});
}
RUNNEL_TYPED_KERNEL("ResourceApplyAdagrad", Adagrad, FloatTypes);
RUNNEL_TYPED_KERNEL("ResourceApplyAdagradV2", Adagrad, FloatTypes);
RUNNEL_TYPED_KERNEL("ResourceSparseApplyAdagrad", Adagrad, FloatTypes);
RUNNEL_TYPED_KERNEL("ResourceSparseApplyAdagradV2", Adagrad, FloatTypes);

template <typename T>
Status Adadelta(KernelContext& ctx) {
  const Settings<T> settings(ctx);
  return Apply<T>(ctx, simd::GetOptimizerRules<T>().adadelta,
                  {.rate = settings["lr"], .rho = settings["rho"], .epsilon = settings["epsilon"]});
}
RUNNEL_TYPED_KERNEL("ResourceApplyAdadelta", Adadelta, FloatTypes);

template <typename T>
Status RmsProp(KernelContext& ctx) {
  const Settings<T> settings(ctx);
  return Apply<T>(ctx, simd::GetOptimizerRules<T>().rms_prop,
                  {.rate = settings["lr"],
                   .momentum = settings["momentum"],
                   .rho = settings["rho"],
                   .epsilon = settings["epsilon"]});
}
RUNNEL_TYPED_KERNEL("ResourceApplyRMSProp", RmsProp, FloatTypes);
RUNNEL_TYPED_KERNEL("ResourceSparseApplyRMSProp", RmsProp, FloatTypes);
RUNNEL_TYPED_KERNEL("ResourceApplyCenteredRMSProp", RmsProp, FloatTypes);

template <typename T>
Status Ftrl(KernelContext& ctx) {
  const Settings<T> settings(ctx);
  const T rate = settings["lr"];
  const T power = -settings["lr_power"];
  const bool scaled = settings.Has("multiply_linear_by_lr");
  if (!(rate > 0 || (scaled && rate == 0)) || settings["l1"] < 0 || settings["l2"] < 0 ||
      power < 0) {
    return InvalidArgument(
        "lr must be positive, l1 and l2 not negative, and lr_power not positive");
  }
  const T times = scaled ? rate : 1;
  return Apply<T>(ctx, simd::GetOptimizerRules<T>().ftrl,
                  {.times = times,
                   .over = scaled ? 1 : rate,
                   .power = power,
                   .l1 = settings["l1"] * times,
                   .l2 = settings["l2"] * times});
}
RUNNEL_TYPED_KERNEL("ResourceApplyFtrl", Ftrl, FloatTypes);
RUNNEL_TYPED_KERNEL("ResourceSparseApplyFtrl", Ftrl, FloatTypes);

}  // namespace
}  // namespace runnel
