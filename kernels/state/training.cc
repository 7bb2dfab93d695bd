// Optimizers' updates, in place. Each is a rule for a row of elements, which serves the dense and
// the sparse op alike.

#include <cmath>

#include "runnel/core/runtime/variable_resource.h"
#include "runnel/kernels/common.h"
#include "runnel/kernels/simd/fused_rows.h"
#include "runnel/kernels/variable_update.h"

namespace runnel {
namespace {

// -1 if the op has none of that name.
int InputNamed(const KernelContext& ctx, std::string_view name) {
  const std::vector<ArgDef>& inputs = ctx.call().node.op->inputs;
  const auto found = std::ranges::find(inputs, name, &ArgDef::name);
  return found == inputs.end() ? -1 : static_cast<int>(found - inputs.begin());
}

template <typename T>
struct Row {
  // The variable, and then its slots, in the order of the op's inputs.
  std::array<T*, VariableResource::kMaxUpdated> state;
  const T* gradient;
  int64_t size;
};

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
Status Apply(KernelContext& ctx, FunctionRef<void(const Row<T>&)> rule) {
  const Tensor& gradient = ctx.input(std::max(InputNamed(ctx, "grad"), InputNamed(ctx, "delta")));
  const auto variables =
      static_cast<int>(std::ranges::count(ctx.call().node.op->inputs, true, &ArgDef::is_written));
  const auto apply = [&](std::span<Tensor* const> values, int64_t to, int64_t from, int64_t count) {
    Row<T> row = {
        .state = {}, .gradient = static_cast<const T*>(gradient.data()) + from, .size = count};
    for (int i = 0; i < variables; ++i)
      row.state[i] = static_cast<T*>(MutableData(*values[i])) + to;
    rule(row);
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
  return Apply<T>(ctx, [rate = Settings<T>(ctx)["alpha"]](const Row<T>& row) {
    simd::GetFusedRows<T>().add_scaled(-rate, row.gradient, row.state[0], row.size);
  });
}
RUNNEL_TYPED_KERNEL("ResourceApplyGradientDescent", GradientDescent, FloatTypes);

template <typename T>
Status Momentum(KernelContext& ctx) {
  const Settings<T> settings(ctx);
  const simd::MomentumStep<T> step = {.rate = settings["lr"],
                                      .momentum = settings["momentum"],
                                      .nesterov = settings.Has("use_nesterov")};
  return Apply<T>(ctx, [&](const Row<T>& row) {
    simd::GetFusedRows<T>().momentum(step, row.gradient, row.state[0], row.state[1], row.size);
  });
}
RUNNEL_TYPED_KERNEL("ResourceApplyMomentum", Momentum, FloatTypes);
RUNNEL_TYPED_KERNEL("ResourceSparseApplyMomentum", Momentum, FloatTypes);

template <typename T>
Status Adam(KernelContext& ctx) {
  const Settings<T> settings(ctx);
  const simd::AdamStep<T> step = {.rate = settings["lr"] * std::sqrt(1 - settings["beta2_power"]) /
                                          (1 - settings["beta1_power"]),
                                  .beta1 = settings["beta1"],
                                  .beta2 = settings["beta2"],
                                  .epsilon = settings["epsilon"],
                                  .nesterov = settings.Has("use_nesterov")};
  return Apply<T>(ctx, [&](const Row<T>& row) {
    simd::GetFusedRows<T>().adam(step, row.gradient, row.state[0], row.state[1], row.state[2],
                                 row.size);
  });
}
RUNNEL_TYPED_KERNEL("ResourceApplyAdam", Adam, FloatTypes);

template <typename T>
Status KerasMomentum(KernelContext& ctx) {
  const Settings<T> settings(ctx);
  return Apply<T>(ctx, [rate = settings["lr"], momentum = settings["momentum"],
                        nesterov = settings.Has("use_nesterov")](const Row<T>& row) {
    T* const weights = row.state[0];
    T* const velocity = row.state[1];
    for (int64_t i = 0; i < row.size; ++i) {
      const T push = rate * row.gradient[i];
      velocity[i] = momentum * velocity[i] - push;
      weights[i] += nesterov ? momentum * velocity[i] - push : velocity[i];
    }
  });
}
RUNNEL_TYPED_KERNEL("ResourceApplyKerasMomentum", KerasMomentum, FloatTypes);

template <typename T>
Status Adagrad(KernelContext& ctx) {
  const Settings<T> settings(ctx);
  return Apply<T>(ctx, [rate = settings["lr"], epsilon = settings["epsilon"],
                        updates = settings.Has("update_slots")](const Row<T>& row) {
    T* const weights = row.state[0];
    T* const squares = row.state[1];
    for (int64_t i = 0; i < row.size; ++i) {
      const T g = row.gradient[i];
      squares[i] += updates ? g * g : 0;
      weights[i] -= rate * g / (std::sqrt(squares[i]) + epsilon);
    }
  });
}
RUNNEL_TYPED_KERNEL("ResourceApplyAdagrad", Adagrad, FloatTypes);
RUNNEL_TYPED_KERNEL("ResourceApplyAdagradV2", Adagrad, FloatTypes);
RUNNEL_TYPED_KERNEL("ResourceSparseApplyAdagrad", Adagrad, FloatTypes);
RUNNEL_TYPED_KERNEL("ResourceSparseApplyAdagradV2", Adagrad, FloatTypes);

template <typename T>
Status Adadelta(KernelContext& ctx) {
  const Settings<T> settings(ctx);
  return Apply<T>(ctx, [rate = settings["lr"], rho = settings["rho"],
                        epsilon = settings["epsilon"]](const Row<T>& row) {
    const auto [weights, squares, squared_steps, unused] = row.state;
    for (int64_t i = 0; i < row.size; ++i) {
      const T g = row.gradient[i];
      squares[i] += (1 - rho) * (g * g - squares[i]);
      const T step = g * std::sqrt((squared_steps[i] + epsilon) / (squares[i] + epsilon));
      weights[i] -= rate * step;
      squared_steps[i] += (1 - rho) * (step * step - squared_steps[i]);
    }
  });
}
RUNNEL_TYPED_KERNEL("ResourceApplyAdadelta", Adadelta, FloatTypes);

// The centered op has one more slot, before the others.
template <typename T>
Status RmsProp(KernelContext& ctx) {
  const Settings<T> settings(ctx);
  return Apply<T>(
      ctx, [rate = settings["lr"], rho = settings["rho"], momentum = settings["momentum"],
            epsilon = settings["epsilon"]](const Row<T>& row) {
        const bool centered = row.state[3] != nullptr;
        T* const weights = row.state[0];
        T* const means = row.state[1];
        T* const squares = row.state[centered ? 2 : 1];
        T* const velocity = row.state[centered ? 3 : 2];
        for (int64_t i = 0; i < row.size; ++i) {
          const T g = row.gradient[i];
          const T mean = centered ? (means[i] += (1 - rho) * (g - means[i])) : 0;
          squares[i] += (1 - rho) * (g * g - squares[i]);
          velocity[i] =
              momentum * velocity[i] + rate * g / std::sqrt(squares[i] - mean * mean + epsilon);
          weights[i] -= velocity[i];
        }
      });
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
  // The op either keeps its linear term times the rate, or divides the other terms by the rate.
  const T times = scaled ? rate : 1;
  const T over = scaled ? 1 : rate;
  const auto raise = [power](T x) { return power == T{0.5} ? std::sqrt(x) : std::pow(x, power); };
  return Apply<T>(
      ctx, [&, l1 = settings["l1"] * times, l2 = settings["l2"] * times](const Row<T>& row) {
        const auto [weights, squares, linear, unused] = row.state;
        for (int64_t i = 0; i < row.size; ++i) {
          const T g = row.gradient[i];
          const T before = raise(squares[i]);
          const T after = raise(squares[i] += g * g);
          linear[i] += g * times - (after - before) / over * weights[i];
          weights[i] = std::abs(linear[i]) > l1
                           ? (std::copysign(l1, linear[i]) - linear[i]) / (after / over + 2 * l2)
                           : 0;
        }
      });
}
RUNNEL_TYPED_KERNEL("ResourceApplyFtrl", Ftrl, FloatTypes);
RUNNEL_TYPED_KERNEL("ResourceSparseApplyFtrl", Ftrl, FloatTypes);

}  // namespace
}  // namespace runnel
