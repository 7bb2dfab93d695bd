#include "runnel/cc/gradients/gradients.h"

#include <algorithm>
#include <map>
#include <set>

#include "runnel/cc/add_op.h"
#include "runnel/cc/gradients/registry.h"
#include "runnel/cc/graph_access.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"

namespace runnel {
namespace {

using internal::GraphAccess;
using internal::ScopeState;

// What a value's gradient must look like: the value, or the variable behind it.
HandleType GradientTypeOf(const ValueInfo& value) {
  return value.dtype == DType::kResource ? value.handle : HandleType{value.dtype, value.shape};
}

class Backpropagation {
 public:
  explicit Backpropagation(const Scope& scope)
      : scope_(scope), builder_(*ScopeState::Of(scope).builder) {}

  StatusOr<std::vector<Output>> Run(const std::vector<Output>& ys, std::span<const Input> xs,
                                    const std::vector<Output>& upstream) {
    std::vector<Endpoint> sources;
    for (const Input& x : xs) {
      if (x.literal()) return Mistake("a gradient is with respect to an Output or a Variable");
      RUNNEL_ASSIGN_OR_RETURN(sources.emplace_back(), Import(x.output()));
      sources_.insert(KeyOf(sources.back()));
    }
    const std::vector<const Node*> nodes = builder_.graph()->nodes();
    FindDependents(nodes);
    RUNNEL_RETURN_IF_ERROR(Seed(ys, upstream));
    for (size_t id = nodes.size(); id-- > 0;) {
      if (depends_on_source_[id]) RUNNEL_RETURN_IF_ERROR(PassThrough(*nodes[id]));
    }
    std::vector<Output> gradients(sources.size());
    std::ranges::transform(sources, gradients.begin(), [&](Endpoint x) { return Total(x); });
    return gradients;
  }

 private:
  using Key = std::pair<int, int>;
  static Key KeyOf(Endpoint value) { return {value.node->id, value.index}; }

  template <typename... Pieces>
  Status Mistake(const Pieces&... pieces) const {
    return scope_.Fail(InvalidArgument(pieces...)).status();
  }

  StatusOr<Endpoint> Import(const Output& value) {
    if (value.empty()) return Mistake(value.status().message());
    RUNNEL_RETURN_IF_ERROR(value.status());
    StatusOr<Endpoint> imported = builder_.Import(GraphAccess::EndpointOf(value));
    if (!imported.ok()) return Mistake(imported.status().message());
    return imported;
  }

  bool NeedsGradient(Endpoint value) const {
    const auto id = static_cast<size_t>(value.node->id);
    return IsFloating(GradientTypeOf(value.info()).dtype) &&
           (sources_.contains(KeyOf(value)) ||
            (id < depends_on_source_.size() && depends_on_source_[id]));
  }

  void FindDependents(const std::vector<const Node*>& nodes) {
    for (const Node* node : nodes) {
      depends_on_source_.push_back(
          std::ranges::any_of(node->inputs, [&](Endpoint input) { return NeedsGradient(input); }));
    }
  }

  Status Contribute(Endpoint value, const Output& gradient) {
    if (gradient.empty() || !NeedsGradient(value)) return OkStatus();
    RUNNEL_RETURN_IF_ERROR(gradient.status());
    const HandleType expected = GradientTypeOf(value.info());
    if (gradient.dtype() != expected.dtype || !gradient.shape().IsCompatibleWith(expected.shape)) {
      return Mistake("the gradient for '", value.name(), "' must be ", expected.dtype,
                     expected.shape, ", but is ", gradient.dtype(), gradient.shape());
    }
    contributions_[KeyOf(value)].push_back(gradient);
    return OkStatus();
  }

  Status Seed(const std::vector<Output>& ys, const std::vector<Output>& upstream) {
    if (!upstream.empty() && upstream.size() != ys.size()) {
      return Mistake("there are ", ys.size(), " ys, but ", upstream.size(), " upstream gradients");
    }
    for (size_t i = 0; i < ys.size(); ++i) {
      RUNNEL_ASSIGN_OR_RETURN(const Endpoint y, Import(ys[i]));
      if (!IsFloating(y.info().dtype)) {
        return Mistake("'", y.name(), "' is ", y.info().dtype, ", so it cannot be differentiated");
      }
      RUNNEL_RETURN_IF_ERROR(
          Contribute(y, upstream.empty() ? ops::OnesLike(scope_, ys[i]) : upstream[i]));
    }
    return OkStatus();
  }

  Output Total(Endpoint value) {
    const auto found = contributions_.find(KeyOf(value));
    if (found == contributions_.end()) return {};
    std::vector<Output>& terms = found->second;
    if (terms.size() > 1) terms = {ops::AddN(scope_, terms)};
    return terms[0];
  }

  Status PassThrough(const Node& node) {
    std::vector<Output> dy(node.num_outputs());
    for (int i = 0; i < node.num_outputs(); ++i) dy[i] = Total({&node, i});
    if (std::ranges::all_of(dy, &Output::empty)) return OkStatus();

    const StatusOr<GradientFunction> function = internal::FindGradient(node.op().name);
    if (!function.ok()) {
      return scope_
          .Fail(function.status().WithContext("cannot differentiate '" + node.name() + "'"))
          .status();
    }
    const std::vector<Output> dx = (*function)(scope_.NewSubScope(node.name() + "_grad"),
                                               GraphAccess::Wrap(builder_.graph(), &node), dy);
    if (dx.size() != node.inputs.size()) {
      return Mistake("the gradient of op ", node.op().name, " gave ", dx.size(), " results for ",
                     node.inputs.size(), " inputs");
    }
    for (size_t i = 0; i < dx.size(); ++i)
      RUNNEL_RETURN_IF_ERROR(Contribute(node.inputs[i], dx[i]));
    return OkStatus();
  }

  const Scope scope_;
  internal::GraphBuilder& builder_;
  std::set<Key> sources_;
  std::vector<bool> depends_on_source_;  // By node id.
  std::map<Key, std::vector<Output>> contributions_;
};

}  // namespace

std::vector<Output> Gradients(const Scope& scope, const std::vector<Output>& ys,
                              const InputList& xs, const GradientOptions& options,
                              Location location) {
  const std::span<const Input> sources = xs;
  StatusOr<std::vector<Output>> gradients = CatchExceptions([&] {
    return Backpropagation(scope.At(location).NewSubScope("gradients"))
        .Run(ys, sources, options.upstream);
  });
  if (gradients.ok()) return std::move(*gradients);
  const Operation failure = internal::FailWith(ScopeState::Of(scope), gradients.status());
  return std::vector<Output>(sources.size(), failure.output(0));
}

}  // namespace runnel
