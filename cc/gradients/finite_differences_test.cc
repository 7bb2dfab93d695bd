// Each gradient against finite differences: eagerly, in a graph, and in one that knows no shapes.

#include <algorithm>
#include <set>

#include "cc/gradients/cases/cases.h"
#include "runnel/cc/graph/scope_state.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/framework/op_registry.h"
#include "runnel/extension.h"
#include "runnel/testing/graphs.h"

namespace runnel::test {
namespace {

Outputs GradientsOrZeros(S s, X x, const std::function<Output()>& compute) {
  const GradientTape tape(s);
  Outputs gradients = tape.Gradients({compute()}, x);
  for (size_t i = 0; i < x.size(); ++i) {
    if (gradients[i].empty()) gradients[i] = ops::ZerosLike(s, x[i]);
  }
  return gradients;
}

// What the case's gradient is as a case. The squares make the upstream gradient vary too.
GradientCase Derivative(GradientCase each) {
  each.name += "SecondOrder";
  each.build = [build = each.build](S s, X x) {
    return Joined(s, GradientsOrZeros(s, x, [&] { return ops::Square(s, build(s, x)); }));
  };
  return each;
}

const std::vector<GradientCase>& AllCases() {
  static const auto* const kCases = [] {
    auto* cases = new std::vector<GradientCase>;
    for (const auto& part :
         {MathCases(), ArrayCases(), NetworkCases(), ControlCases(), SignalCases()}) {
      for (const GradientCase& each : part) {
        cases->push_back(each);
        if (each.kind == GradientCase::kAnyOrder) cases->push_back(Derivative(each));
      }
    }
    return cases;
  }();
  return *kCases;
}

// Random weights keep a gradient that mixes up the outputs from passing.
Output Loss(S s, const GradientCase& each, X x) {
  const Output y = Joined(s, {each.build(s, x)});
  return ops::Sum(
      s, y * ops::StatelessRandomNormal(s, ops::Shape(s, y), {1, 2}, {.dtype = DType::kDouble}), 0);
}

class FiniteDifferenceTest : public testing::TestWithParam<size_t> {
 protected:
  FiniteDifferenceTest() {
    for (const Shape& shape : each_.shapes)
      point_.push_back(RandomTensor(DType::kDouble, shape, point_.size() + 1, 0.5, 1.5));
  }

  Outputs EagerInputs(const std::vector<Tensor>& values) const {
    Outputs x(values.size());
    for (size_t i = 0; i < x.size(); ++i) x[i] = eager_.AsOutput(values[i]);
    return x;
  }

  Tensor Slopes(size_t input) const {
    const double step = each_.kind == GradientCase::kInFloat ? 4e-3 : 1e-5;
    const auto loss_at = [&](size_t element, double change) {
      std::vector<Tensor> moved = point_;
      (*moved[input].mutable_values<double>())[element] += change;
      return *Loss(eager_, each_, EagerInputs(moved)).tensor()->scalar<double>();
    };
    std::vector<double> slopes(point_[input].num_elements());
    for (size_t i = 0; i < slopes.size(); ++i)
      slopes[i] = (loss_at(i, step) - loss_at(i, -step)) / (2 * step);
    return FromNumbers(DType::kDouble, point_[input].shape(), slopes);
  }

  Outputs LossGradients(S s, X x) const {
    return GradientsOrZeros(s, x, [&] { return Loss(s, each_, x); });
  }

  StatusOr<Tensor> InGraph(size_t input, bool knows_shapes) const {
    const Scope s = Scope::NewRootScope();
    Outputs x;
    std::vector<Feed> feeds;
    for (const Tensor& value : point_) {
      x.push_back(ops::Placeholder(s, DType::kDouble,
                                   {.shape = knows_shapes ? value.shape() : Shape::UnknownRank()}));
      feeds.push_back({x.back(), value});
    }
    const Output gradient = LossGradients(s, x)[input];
    RUNNEL_RETURN_IF_ERROR(s.status());
    return NewSession(s).Fetch(gradient, feeds);
  }

  const GradientCase& each_ = AllCases()[GetParam()];
  const Scope eager_ = Scope::NewEagerScope();
  std::vector<Tensor> point_;
};

TEST_P(FiniteDifferenceTest, Agree) {
  const double tolerance = each_.kind == GradientCase::kInFloat ? 3e-3 : 1e-6;
  const Outputs eager = LossGradients(eager_, EagerInputs(point_));
  ASSERT_OK(eager_);
  for (size_t input = 0; input < point_.size(); ++input) {
    const Tensor slopes = Slopes(input);
    EXPECT_TRUE(Holds(eager[input], slopes, tolerance)) << each_.name << ", eager, input " << input;
    EXPECT_TRUE(Holds(InGraph(input, true), slopes, tolerance))
        << each_.name << ", graph, input " << input;
    EXPECT_TRUE(Holds(InGraph(input, false), slopes, tolerance))
        << each_.name << ", no shapes, input " << input;
  }
}

INSTANTIATE_TEST_SUITE_P(Ops, FiniteDifferenceTest, testing::Range(size_t{0}, AllCases().size()),
                         [](const auto& each) {
                           return AllCases()[each.param].name + "_" + std::to_string(each.param);
                         });

void CollectOps(const Graph& graph, std::set<std::string>& ops) {
  for (const Node* node : graph.nodes()) {
    ops.insert(node->op().name);
    for (const FunctionPtr& function : FunctionsIn(node->def->attrs))
      CollectOps(*function->graph, ops);
  }
}

TEST(GradientRegistry, EachGradientHasACase) {
  // Other names for ops that have one, and the ops of variables, which gradients_test.cc has.
  std::set<std::string> covered = {"PartitionedCall",     "StatelessCase",  "StatelessIf",
                                   "StatelessWhile",      "RefIdentity",    "ReadVariableOp",
                                   "_UnsafeReadVariable", "ResourceGather", "ResourceGatherNd"};
  for (const GradientCase& each : AllCases()) {
    const Scope s = Scope::NewRootScope();
    Outputs x;
    for (const Shape& shape : each.shapes)
      x.push_back(ops::Placeholder(s, DType::kDouble, {.shape = shape}));
    each.build(s, x);
    CollectOps(*internal::ScopeState::Of(s).builder->graph(), covered);
  }
  for (const OpDef* op : *AllOps()) {
    const StatusOr<GradientFunction> function = internal::FindGradient(op->name);
    if (!function.ok() || *function == NoGradients || *function == NotDifferentiable) continue;
    EXPECT_TRUE(covered.contains(op->name)) << op->name;
  }
}

bool MayCarryGradient(const OpDef& op, const ArgDef& arg) {
  const auto carries = [](DType dtype) {
    return IsFloating(dtype) || IsComplex(dtype) || dtype == DType::kResource ||
           dtype == DType::kVariant;
  };
  if (IsValid(arg.dtype)) return carries(arg.dtype);
  const std::vector<DType>& allowed =
      op.FindAttr(arg.type_attr + arg.type_list_attr)->allowed_types;
  return allowed.empty() || std::ranges::any_of(allowed, carries);
}

TEST(GradientRegistry, EachOpThatAGradientCanReachHasOneOrIsMarked) {
  for (const OpDef* op : *AllOps()) {
    const auto carries = [&](const ArgDef& arg) { return MayCarryGradient(*op, arg); };
    // What passes add comes after gradients are taken.
    const bool is_from_pass = op->file.ends_with("fused_ops.cc") || op->name == "_Weight";
    if (is_from_pass || op->Has(OpTrait::kLegacy) || std::ranges::none_of(op->inputs, carries) ||
        std::ranges::none_of(op->outputs, carries))
      continue;
    EXPECT_OK(internal::FindGradient(op->name));
  }
}

}  // namespace
}  // namespace runnel::test
