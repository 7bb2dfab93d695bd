#include "runnel/compiler/rows/independence.h"

#include <algorithm>

#include "runnel/compiler/analysis/folding.h"
#include "runnel/compiler/passes.h"
#include "runnel/compiler/rows/rules.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/graph/lower.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/graph/rewriter.h"
#include "runnel/core/runtime/host.h"

namespace runnel::passes {
namespace {

std::vector<ValueInfo> ArgumentsFor(const FunctionBody& function, std::span<const Shape> shapes,
                                    int64_t rows) {
  std::vector<ValueInfo> arguments;
  arguments.reserve(shapes.size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    arguments.push_back({function.arguments[i].info().dtype,
                         shapes[i].is_fully_defined() ? shapes[i] : WithDim(shapes[i], 0, rows)});
  }
  return arguments;
}

bool IsStatic(const Node& node) {
  const auto is_static = [](const ValueInfo& value) { return value.shape.num_elements() > 0; };
  return std::ranges::all_of(node.outputs, is_static) &&
         std::ranges::all_of(node.inputs,
                             [](Endpoint input) { return input.info().shape.is_fully_defined(); });
}

Status MayMix(const Node& node) {
  return FailedPrecondition("rows may depend on each other through '", node.name(), "' (",
                            node.op().name, ")");
}

class Analysis {
 public:
  Analysis(const FunctionBody& function, std::span<const Shape> shapes, int64_t rows,
           const KernelHost& host)
      : function_(function),
        rows_(rows),
        host_(host),
        one_(function, ArgumentsFor(function, shapes, 1)),
        many_(function, ArgumentsFor(function, shapes, rows)),
        uses_(function.graph->nodes().size()) {
    for (size_t i = 0; i < shapes.size(); ++i) {
      uses_[function.arguments[i].node->id] = {
          {shapes[i].is_fully_defined() ? BatchUse::kShared : BatchUse::kRows}};
    }
  }

  Status Run() {
    for (const Node* node : LiveNodes(function_)) {
      std::vector<BatchUse> inputs;
      inputs.reserve(node->inputs.size());
      for (const Endpoint input : node->inputs) inputs.push_back(UseOf(input));
      RUNNEL_ASSIGN_OR_RETURN(const Node* const one, one_.Copy(*node));
      const StatusOr<const Node*> many = many_.Copy(*node);
      if (!many.ok() || node->effects.writes_resources ||
          (node->effects.acts_outside && !AreShared(inputs)))
        return MayMix(*node);
      uses_[node->id] = UsesOf(*node, {*one, **many, rows_, inputs});
    }
    for (const Endpoint result : function_.results) {
      const BatchUse& use = UseOf(result);
      if (use.origin != nullptr) return MayMix(*use.origin);
      if (use.kind != BatchUse::kRows || many_.Map(result).info().shape.dim(0) != rows_ ||
          use.axis != 0)
        return FailedPrecondition("'", result.name(), "' does not have a row for each input row");
    }
    return OkStatus();
  }

 private:
  static bool AreShared(std::span<const BatchUse> uses) {
    return std::ranges::all_of(uses, [](const auto& use) { return use.kind == BatchUse::kShared; });
  }

  const BatchUse& UseOf(Endpoint value) const { return uses_[value.node->id][value.index]; }

  // Whether its outputs are now constants, of the same shapes for any batch.
  bool TryFold(const Node& node, const NodePair& pair) {
    if (!std::ranges::equal(pair.one.outputs, pair.many.outputs, {}, &ValueInfo::shape,
                            &ValueInfo::shape))
      return false;
    const Values one = Fold(*one_.graph(), pair.one, host_);
    const Values many = one.empty() ? Values() : Fold(*many_.graph(), pair.many, host_);
    if (many.empty()) return false;
    one_.Replace(node, one);
    many_.Replace(node, many);
    return true;
  }

  std::vector<BatchUse> UsesOf(const Node& node, const NodePair& pair) {
    const auto mixed_by = [&](const Node* origin) {
      return std::vector(node.outputs.size(), BatchUse{.kind = BatchUse::kMixed, .origin = origin});
    };
    // Joined requests would share its draws.
    if (node.effects.is_stateful && !node.outputs.empty() &&
        node.outputs[0].dtype != DType::kResource)
      return mixed_by(&node);
    const bool is_folded = TryFold(node, pair);
    std::vector<BatchUse> uses(node.outputs.size());
    if (AreShared(pair.inputs)) return uses;
    for (int i = 0; is_folded && i < node.num_outputs(); ++i) {
      const Tensor& one = one_.Map({&node, i}).info().constant;
      if (!IsTriviallyCopyable(one.dtype()) ||
          !SameBits(one, many_.Map({&node, i}).info().constant))
        uses[i] = {.kind = BatchUse::kSized, .origin = &node};
    }
    if (is_folded || uses.empty()) return uses;

    const auto mixed = std::ranges::find(pair.inputs, BatchUse::kMixed, &BatchUse::kind);
    if (mixed != pair.inputs.end()) return mixed_by(mixed->origin);
    if (!IsStatic(pair.one) || !IsStatic(pair.many)) return mixed_by(&node);
    for (int i = 0; i < node.num_outputs(); ++i) {
      const std::optional<int> axis =
          GrowingAxis(pair.one.outputs[i].shape, pair.many.outputs[i].shape, rows_);
      if (!axis) return mixed_by(&node);
      uses[i] = {BatchUse::kRows, *axis};
    }
    const std::optional<int64_t> inner = InnerOfOutputs(pair);
    if (!inner) return mixed_by(&node);
    for (BatchUse& use : uses) use.inner = *inner;
    return uses;
  }

  const FunctionBody& function_;
  const int64_t rows_;
  const KernelHost& host_;
  Rewriter one_;
  Rewriter many_;
  // By the ids of the function's nodes.
  std::vector<std::vector<BatchUse>> uses_;
};

}  // namespace

Status CheckRowsAreIndependent(const FunctionBody& function, std::span<const Shape> shapes,
                               int64_t most_rows) {
  return CatchExceptions([&] {
    const Host host({.thread_limit = 1, .use_plugins = false});
    const std::vector<ValueInfo> arguments = ArgumentsFor(function, shapes, kUnknownDim);
    const PassContext context = {arguments, host.view().pipeline.options(), host.view()};
    const FunctionBody unrolled = Unroll(Specialize(*Lower(function), context), context);
    // Even, so that it differs from 1 in that too.
    return Analysis(unrolled, shapes, most_rows + most_rows % 2, host.view()).Run();
  });
}

}  // namespace runnel::passes
