#include "runnel/cc/graph/operators.h"

#include "runnel/cc/eager/eager.h"
#include "runnel/cc/graph/add_op.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"

namespace runnel {
namespace {

using internal::GraphAccess;
using internal::ScopeState;

// Calls `add` with the scope for an op on those operands, of which a graph's comes first.
template <typename Add>
Output WithScopeFor(std::span<const Input* const> operands, Location location, const Add& add) {
  if (const ScopeState* current = internal::UsingScope::Current()) return add(*current);
  std::shared_ptr<internal::GraphBuilder> builder;
  Status error;
  std::string device;
  for (const Input* operand : operands) {
    if (operand->literal() != nullptr) continue;
    if (error.ok()) error = operand->output().status();
    if (device.empty() && operand->output().ok() && !operand->is_variable())
      device = GraphAccess::NodeOf(operand->output())->def->device;
    if (builder != nullptr && builder->graph() != nullptr) continue;
    if (builder != nullptr && internal::IsEagerOf(operand->output(), builder)) continue;
    if (auto own = internal::BuilderOf(operand->output())) builder = std::move(own);
  }
  if (builder != nullptr) {
    ScopeState scope = ScopeState::For(builder);
    scope.device = std::move(device);
    return add(scope);
  }
  if (error.ok())
    error = AtLocation(location,
                       FailedPrecondition("the Scope of an operator's operands no longer exists"));
  return GraphAccess::Failed(error).output(0);
}

const char* DivisionOf(const Operand& x) {
  const Input& value = x.input();
  const bool is_whole =
      value.output().ok() &&
      IsInteger(value.is_variable() ? GraphAccess::EndpointOf(value.output()).info().handle.dtype
                                    : value.output().dtype());
  return is_whole ? "Div" : "RealDiv";
}

Output Binary(std::string_view type, const Input& x, const Input& y, Location location) {
  return WithScopeFor(std::array{&x, &y}, location, [&](const ScopeState& scope) {
    return GraphAccess::OutputOf(internal::AddOp(
        scope, type, std::array{std::span(&x, 1), std::span(&y, 1)}, {}, scope.Blamed(location)));
  });
}

}  // namespace

Output operator-(const Operand& x) {
  return WithScopeFor(std::array{&x.input()}, x.location(), [&](const ScopeState& scope) {
    return GraphAccess::OutputOf(internal::AddOp(scope, "Neg", std::array{std::span(&x.input(), 1)},
                                                 {}, scope.Blamed(x.location())));
  });
}

#define RUNNEL_OPERATOR(symbol, op)                            \
  Output operator symbol(const Operand& x, const Input& y) {   \
    return Binary(op, x.input(), y, x.location());             \
  }                                                            \
  Output operator symbol(const Literal& x, const Operand& y) { \
    return Binary(op, x, y.input(), y.location());             \
  }

RUNNEL_OPERATOR(+, "AddV2")
RUNNEL_OPERATOR(-, "Sub")
RUNNEL_OPERATOR(*, "Mul")

RUNNEL_OPERATOR(<, "Less")
RUNNEL_OPERATOR(<=, "LessEqual")
RUNNEL_OPERATOR(>, "Greater")
RUNNEL_OPERATOR(>=, "GreaterEqual")
RUNNEL_OPERATOR(==, "Equal")
RUNNEL_OPERATOR(!=, "NotEqual")

Output operator/(const Operand& x, const Input& y) {
  return Binary(DivisionOf(x), x.input(), y, x.location());
}
Output operator/(const Literal& x, const Operand& y) {
  return Binary(DivisionOf(y), x, y.input(), y.location());
}

// As StridedSlice has it.
struct Subscript::Axis {
  int64_t begin = 0;
  int64_t end = 0;
  int64_t step = 1;
  std::vector<const char*> masks = {};
  // If set, it stands for `begin`.
  std::optional<Output> position = {};
};

Subscript::Subscript(int64_t position, Location location)
    : axes_{{position, position + (position < INT64_MAX ? 1 : 0), 1, {"shrink_axis_mask"}}},
      location_(location) {}

Subscript::Subscript(const Output& position, Location location) : Subscript(0, location) {
  axes_[0].position = position;
}

Subscript::Subscript(const Slice& slice, Location location)
    : axes_{{slice.begin.value_or(0), slice.end.value_or(0), slice.step}}, location_(location) {
  if (!slice.begin) axes_[0].masks.push_back("begin_mask");
  if (!slice.end) axes_[0].masks.push_back("end_mask");
}

Subscript::Subscript(AxisMark mark, Location location)
    : axes_{{.masks = {mark == kEllipsis ? "ellipsis_mask" : "new_axis_mask"}}},
      location_(location) {}

Subscript::Subscript(std::initializer_list<Subscript> axes, Location location)
    : location_(location) {
  for (const Subscript& each : axes)
    axes_.insert(axes_.end(), each.axes_.begin(), each.axes_.end());
}

Subscript::Subscript(const Subscript&) = default;
Subscript& Subscript::operator=(const Subscript&) = default;
Subscript::~Subscript() = default;

Output Subscript::Apply(const Input& value) const {
  std::vector<Input> operands = {value};
  for (const Axis& axis : axes_) {
    if (axis.position) operands.emplace_back(*axis.position);
  }
  std::vector<const Input*> pointers(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) pointers[i] = &operands[i];

  return WithScopeFor(pointers, location_, [&](const ScopeState& state) {
    const Scope s = ScopeState(state).ToScope().At(location_);
    if (axes_.size() > 32)
      return s.Fail(InvalidArgument("a subscript has at most 32 parts")).output(0);
    Attrs masks;
    std::vector<int64_t> begins, ends, steps;
    for (const Axis& axis : axes_) {
      for (const char* mask : axis.masks)
        masks.Set(mask,
                  (masks.Find(mask) ? masks.Get<int64_t>(mask) : 0) | int64_t{1} << steps.size());
      begins.push_back(axis.begin);
      ends.push_back(axis.end);
      steps.push_back(axis.step);
    }
    if (operands.size() == 1)
      return s.Call("StridedSlice", {value, begins, ends, steps}, masks).output(0);

    std::vector<Input> starts(begins.begin(), begins.end());
    for (size_t i = 0; i < axes_.size(); ++i) {
      const std::optional<Output>& position = axes_[i].position;
      if (!position) continue;
      starts[i] = IsInteger(position->dtype())
                      ? s.Call("Cast", {*position}, {{"DstT", DType::kInt64}}).output(0)
                      : *position;
    }
    const Output begin = s.AddOp("Pack", {starts}, {{"T", DType::kInt64}}).output(0);
    for (size_t i = 0; i < ends.size(); ++i) ends[i] -= begins[i];
    return s
        .Call("StridedSlice", {value, begin, s.Call("AddV2", {begin, ends}).output(0), steps},
              masks)
        .output(0);
  });
}

Output Output::operator[](const Subscript& subscript) const { return subscript.Apply(*this); }
Output Variable::operator[](const Subscript& subscript) const { return subscript.Apply(*this); }

}  // namespace runnel
