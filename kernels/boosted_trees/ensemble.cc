// Creating, storing and describing an ensemble.

#include "runnel/kernels/boosted_trees/ensemble.h"

namespace runnel {

Status Ensemble::Admit(const EnsembleTree& tree) {
  const auto admit = [&](const Logits& value) {
    if (value.empty()) return OkStatus();
    RUNNEL_RETURN_IF_ERROR(CheckLogits(std::ssize(value)));
    logits = std::ssize(value);
    return OkStatus();
  };
  for (const EnsembleNode& node : tree.nodes) {
    RUNNEL_RETURN_IF_ERROR(admit(node.value));
    if (node.kind == EnsembleNode::kLeaf) continue;
    last_dimensions[node.feature] = std::max(last_dimensions[node.feature], node.dimension);
  }
  for (const EnsembleTree::Move& move : tree.moves) RUNNEL_RETURN_IF_ERROR(admit(move.change));
  return OkStatus();
}

Status Ensemble::CheckLogits(int64_t wanted) const {
  if (logits == 0 || logits == wanted) return OkStatus();
  return InvalidArgument("the ensemble's leaves have ", logits, " logits, not ", wanted);
}

namespace {

Status Load(const KernelContext& ctx, Ensemble& ensemble) {
  Ensemble loaded;
  loaded.stamp = ctx.input<int64_t>(1)[0];
  RUNNEL_ASSIGN_OR_RETURN(loaded.content, ParseEnsemble(ctx.input<std::string>(2)[0]));
  for (const EnsembleTree& tree : loaded.content.trees) RUNNEL_RETURN_IF_ERROR(loaded.Admit(tree));
  ensemble = std::move(loaded);
  return OkStatus();
}

Status Serialize(const KernelContext& ctx, const Ensemble& ensemble) {
  ctx.output<int64_t>(0)[0] = ensemble.stamp;
  RUNNEL_ASSIGN_OR_RETURN(ctx.output<std::string>(1)[0], SerializeEnsemble(ensemble.content));
  return OkStatus();
}

Status Describe(const KernelContext& ctx, const Ensemble& ensemble) {
  const TreeEnsemble& content = ensemble.content;
  const auto trees = static_cast<int32_t>(content.trees.size());
  ctx.output<int64_t>(0)[0] = ensemble.stamp;
  ctx.output<int32_t>(1)[0] = trees;
  ctx.output<int32_t>(2)[0] = trees > 0 && !content.trees.back().is_finalized ? trees - 1 : trees;
  ctx.output<int32_t>(3)[0] = static_cast<int32_t>(content.layers_attempted);
  ctx.output<int32_t>(4)[0] = content.last_layer_begin;
  ctx.output<int32_t>(4)[1] = std::max(1, content.last_layer_end);
  return OkStatus();
}

RUNNEL_KERNEL("BoostedTreesEnsembleResourceHandleOp", EnsembleResource::PrepareHandle);
RUNNEL_KERNEL("IsBoostedTreesEnsembleInitialized", EnsembleResource::IsCreated);
RUNNEL_KERNEL("BoostedTreesCreateEnsemble", EnsembleResource::Create<Load>);
RUNNEL_KERNEL("BoostedTreesDeserializeEnsemble", EnsembleResource::Change<Load>);
RUNNEL_KERNEL("BoostedTreesSerializeEnsemble", EnsembleResource::Read<Serialize>);
RUNNEL_KERNEL("BoostedTreesGetEnsembleStates", EnsembleResource::Read<Describe>);

}  // namespace
}  // namespace runnel
