#include "runnel/cc/graph/row_gradients.h"

#include <algorithm>
#include <array>
#include <optional>
#include <ranges>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/graph/node_map.h"
#include "runnel/cc/graph/scope_state.h"
#include "runnel/core/base/errors.h"

namespace runnel::internal {
namespace {

struct Rows {
  std::string variable;
  // Either the eager ones, or the node whose first output they are.
  std::vector<int64_t> values = {};
  std::weak_ptr<const Node> node = {};
};

thread_local NodeMap<std::shared_ptr<const Rows>> rows_of_values;

Output OutputOf(const Scope& s, const Rows& rows) {
  const std::shared_ptr<const Node> node = rows.node.lock();
  return node != nullptr ? GraphAccess::OutputOf(GraphAccess::Adopt(node))
                         : s.AsOutput(rows.values);
}

std::string Refusal(const Rows& rows) {
  return absl::StrCat("a gradient of '", rows.variable,
                      "' and the other operand hold different `rows`, so they cannot be combined "
                      "element by element; add gradients up with a training::GradientAccumulator");
}

// Empty if they are known to be the same.
Operation CheckSame(const Scope& s, const Rows& a, const Rows& b) {
  const bool are_known = a.node.expired() && b.node.expired();
  if (are_known && a.values == b.values) return {};
  const std::string message = Refusal(a);
  if (are_known) return s.Fail(InvalidArgument(message));
  const Output equal =
      s.Call("Equal", {OutputOf(s, a), OutputOf(s, b)}, {{"incompatible_shape_error", false}})
          .output(0);
  const Output all = s.Call("All", {s.Call("Reshape", {equal, {-1}}).output(0), 0}).output(0);
  return s.AddOp("Assert", {InputList({all}), InputList({Input(message)})});
}

// Whether an operand has another number of rows, as a whole table does. One row would be broadcast.
bool HasOtherHeight(std::span<const std::span<const Input>> arguments, const Shape& own) {
  return std::ranges::any_of(arguments | std::views::join, [&](const Input& input) {
    const Shape shape = input.output().shape();
    return shape.rank() == own.rank() && own.dim(0) >= 0 && shape.dim(0) > 1 &&
           shape.dim(0) != own.dim(0);
  });
}

}  // namespace

void MarkRowGradient(const Output& values, const Output& rows, const std::string& variable) {
  if (!values.ok() || !rows.ok()) return;
  Rows mark = {variable};
  if (GraphAccess::IsEager(rows)) {
    const Tensor tensor = *rows.tensor();
    const std::span<const int64_t> numbers = *tensor.values<int64_t>();
    mark.values.assign(numbers.begin(), numbers.end());
  } else {
    mark.node = GraphAccess::SharedNodeOf(rows);
  }
  rows_of_values.Set(GraphAccess::SharedNodeOf(values), std::make_shared<Rows>(std::move(mark)));
}

bool MayMixRows(std::string_view type) {
  static constexpr std::array<std::string_view, 10> kArithmetic = {
      "Add", "AddN", "AddV2", "Cast", "ClipByValue", "Div", "Mul", "Neg", "RealDiv", "Sub"};
  return !rows_of_values.empty() && std::ranges::count(kArithmetic, type) > 0;
}

Operation AddKeepingRows(const ScopeState& scope, std::span<const std::span<const Input>> arguments,
                         Location location, FunctionRef<Operation(const ScopeState&)> add) {
  const auto unnamed = [&] {
    ScopeState state = scope;
    state.op_name.clear();
    state.location = location;
    return std::move(state).ToScope();
  };
  std::shared_ptr<const Rows> first;
  std::optional<ScopeState> checked;
  for (const std::span<const Input> list : arguments) {
    for (const Input& input : list) {
      const auto* const found = rows_of_values.Find(GraphAccess::NodeOf(input.output()));
      if (found == nullptr) continue;
      const std::shared_ptr<const Rows> rows = *found;
      if (first == nullptr) first = rows;
      if (HasOtherHeight(arguments, input.output().shape()))
        return unnamed().Fail(InvalidArgument(Refusal(*rows)));
      if (rows == first || rows->variable != first->variable) continue;
      Operation check = CheckSame(unnamed(), *first, *rows);
      if (check.empty()) continue;
      if (!check.ok()) return check;
      if (!checked) checked = scope;
      checked->control_dependencies.push_back(std::move(check));
    }
  }
  Operation result = add(checked ? *checked : scope);
  if (first != nullptr && result.ok()) rows_of_values.Set(GraphAccess::SharedNodeOf(result), first);
  return result;
}

}  // namespace runnel::internal
