// Joins a depthwise convolution to those before and after it, where the tensors between them would
// not stay in one core's cache. That is MobileNet's block, of which either outer stage may be
// missing:
//
//   project(depthwise(expand(x)))   becomes   _DepthwiseBlock(x), which runs band by band

#include <map>

#include "runnel/compiler/analysis/uses.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/thread_pool.h"
#include "runnel/core/framework/kernel_call.h"
#include "runnel/core/graph/rewriter.h"
#include "runnel/kernels/fused/params.h"

namespace runnel::passes {
namespace {

using Convolution = std::shared_ptr<const fused::ConvolutionParams>;

// Whether images would leave a core's cache between two steps.
bool WouldTravel(const Shape& images, int threads) {
  // 480 KiB, of the second-level cache.
  constexpr int64_t kCachedFloats = 120 << 10;
  // More are shared out, by channels in one step and by lines in the next, and so cross to other
  // cores. A block shares out lines alone, which pays if each thread gets a few.
  constexpr int64_t kUnsharedFloats = 16 << 10;
  constexpr int64_t kFewestLines = 3;
  const bool has_lines = threads > 1 && images.dim(0) * images.dim(1) >= kFewestLines * threads;
  return images.num_elements() > (has_lines ? kUnsharedFloats : kCachedFloats);
}

// The node's params, if it is a convolution whose one result can go anywhere.
Convolution ConvolutionOf(const Node* node, const Uses& uses) {
  if (node == nullptr || !uses.IsFree(*node) || node->num_outputs() != 1) return nullptr;
  const Convolution params =
      std::dynamic_pointer_cast<const fused::ConvolutionParams>(node->def->params);
  return params != nullptr && params->winograd == nullptr ? params : nullptr;
}

// Whether `second` alone takes the images that `first` gives, and they are large.
bool AreWorthJoining(const Node& first, const Node& second, const Uses& uses, int threads) {
  const Convolution from = ConvolutionOf(&first, uses);
  const Convolution to = ConvolutionOf(&second, uses);
  if (from == nullptr || to == nullptr || uses.Of({&first}).size() != 1 ||
      second.inputs[0].node != &first)
    return false;
  const Window& window = to->window;
  if (from->window.output_shape() !=
      Shape{window.batch, window.height.input, window.width.input, window.in_channels})
    return false;
  if (!WouldTravel(from->window.output_shape(), threads)) return false;
  // One of the two is depthwise, and the other is dense, with packed weights.
  if (window.groups > 1) return from->window.groups == 1 && from->packed_for != nullptr;
  return from->window.groups > 1 && fused::IsPointwise(window) && to->packed_for != nullptr;
}

// Each stage keeps its inputs in their order, with the block's own in place of an image that is
// never stored.
void Join(const Nodes& stages, const Uses& uses, Rewriter& rewriter) {
  const auto params = std::make_shared<fused::DepthwiseBlockParams>();
  Values inputs;
  for (const Node* stage : stages) {
    const Convolution convolution = ConvolutionOf(stage, uses);
    const int first = static_cast<int>(inputs.size());
    if (convolution->window.groups > 1) {
      params->depthwise = convolution;
      params->depthwise_input = first;
    } else if (first == 0) {
      params->expand = convolution;
    } else {
      params->project = convolution;
      params->project_input = first;
    }
    inputs.insert(inputs.end(), stage->inputs.begin(), stage->inputs.end());
    inputs[first] = inputs[0];
    params->Append(*convolution);
  }
  RUNNEL_DCHECK(params->depthwise != nullptr);
  params->outputs = stages.back()->outputs.ToVector();
  rewriter.Replace(*stages.back(),
                   OutputsOf(*Builder(*rewriter.graph(), *stages[0])
                                  .AddFused("_DepthwiseBlock", rewriter.Map(inputs), params)));
}

}  // namespace

FunctionBody FuseBlocks(const FunctionBody& function, const PassContext& context) {
  const int threads = context.host.threads.limit();
  const Uses uses(function);
  // By their last stages.
  std::map<const Node*, Nodes> blocks;
  for (const Node* node : uses.nodes()) {
    const Convolution depthwise = ConvolutionOf(node, uses);
    if (depthwise == nullptr || depthwise->window.groups == 1) continue;
    Nodes stages = {node};
    const Node* before = node->inputs[0].node;
    if (!blocks.contains(before) && AreWorthJoining(*before, *node, uses, threads))
      stages.insert(stages.begin(), before);
    if (const Node* after = uses.OnlyUse({node}).node;
        after != nullptr && AreWorthJoining(*node, *after, uses, threads))
      stages.push_back(after);
    if (stages.size() > 1) blocks[stages.back()] = stages;
  }
  if (blocks.empty()) return function;
  Rewriter rewriter(function);
  for (const Node* node : uses.nodes()) {
    if (const auto block = blocks.find(node); block != blocks.end()) {
      Join(block->second, uses, rewriter);
    } else {
      rewriter.Keep(*node);
    }
  }
  return rewriter.Finish();
}

}  // namespace runnel::passes
