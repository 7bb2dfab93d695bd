// Chooses Winograd's method for the 3 x 3 convolutions, and their gradients, that gain by it. For a
// tile of t x t outputs it takes (t + 2)^2 multiplications, against 9 t^2, but must transform its
// inputs and outputs, and its filter. A model of the cycles decides.
//
// A filter's gradient is replaced here. The others are only marked, so that "matmuls" can give them
// their post-ops.

#include "runnel/compiler/passes/winograd.h"

#include <algorithm>

#include "runnel/compiler/analysis/op_traits.h"
#include "runnel/compiler/analysis/uses.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/graph/rewriter.h"
#include "runnel/kernels/fused/params.h"

namespace runnel::passes {
namespace {

// About how many cycles a core takes, with a tile of 0 for the direct method. The figures are
// fixed, so that the choice, and with it the rounding, does not depend on the machine.
double CyclesOf(const Window& window, int64_t tile) {
  constexpr double kProductsPerCycle = 16;
  constexpr double kCyclesToTransform = 0.5;
  // Of each element of the transformed filter. Each run makes it anew, and few tiles feel that.
  constexpr double kCyclesForFilter = 0.2;
  // A matmul with fewer rows takes as long as one with this many.
  constexpr double kFewestRows = 4;
  // Either method is a matmul for each position, with a row for each tile. The direct one has the 9
  // taps for positions, and single pixels for tiles.
  const auto positions = static_cast<double>(tile == 0 ? 9 : (tile + 2) * (tile + 2));
  const auto tiles =
      static_cast<double>(window.batch * (tile == 0 ? window.output_pixels()
                                                    : CeilDiv(window.height.output, tile) *
                                                          CeilDiv(window.width.output, tile)));
  const double filter = positions * static_cast<double>(window.in_channels * window.out_channels);
  const double matmuls = filter * std::max(tiles, kFewestRows) / kProductsPerCycle;
  if (tile == 0) return matmuls;
  const auto channels = static_cast<double>(window.in_channels + window.out_channels);
  return matmuls + kCyclesForFilter * filter + kCyclesToTransform * tiles * positions * channels;
}

// 0 if the direct method is to stay.
int64_t ChooseTile(const Node& node, const Uses& uses) {
  constexpr double kFewestCycles = 5e4;
  constexpr double kLeastGain = 1.25;
  // Each thread has its own sums of the filter's gradient.
  constexpr int64_t kMostSums = 1 << 16;
  if (!IsPlanarConvolution(node) || !uses.IsFree(node) || !FactorsOf(node)) return 0;
  Window window = WindowOf(node);
  for (const WindowAxis& axis : {window.height, window.width}) {
    if (axis.size != 3 || axis.stride != 1 || axis.dilation != 1) return 0;
  }
  if (window.groups > 1 ||
      std::min(window.in_channels, window.out_channels) < simd::kMinWinogradChannels)
    return 0;
  if (node.Is(OpRole::kConvolutionFilterGradient) &&
      window.in_channels * window.out_channels > kMostSums)
    return 0;
  if (node.Is(OpRole::kConvolutionInputGradient)) window = ForwardWindowOf(node);
  const int64_t tile = CyclesOf(window, 4) < CyclesOf(window, 2) ? 4 : 2;
  const bool gains =
      CyclesOf(window, 0) > std::max(kFewestCycles, kLeastGain * CyclesOf(window, tile));
  return gains ? tile : 0;
}

}  // namespace

Window WindowOf(const Node& node) {
  const Shape& result = node.outputs[0].shape;
  return *ConvolutionWindow(
      node.def->attrs,
      node.Is(OpRole::kConvolutionInputGradient) ? result : node.inputs[0].info().shape,
      node.Is(OpRole::kConvolutionFilterGradient) ? result : node.inputs[1].info().shape);
}

Endpoint AddFilterGradient(const Node& node, int64_t tile, Rewriter& rewriter) {
  const auto params = std::make_shared<fused::FilterGradientParams>();
  params->window = WindowOf(node);
  if (tile > 0) params->winograd = &simd::GetWinogradLoops(tile);
  params->outputs = node.outputs.ToVector();
  params->parts = {node.op().name};
  params->flops = fused::FlopsOf(params->window);
  return {Builder(*rewriter.graph(), node)
              .AddFused("_FilterGradient",
                        {rewriter.Map(node.inputs[0]), rewriter.Map(node.inputs[2])}, params)};
}

Window ForwardWindowOf(const Node& node) {
  Window window = WindowOf(node);
  if (!node.Is(OpRole::kConvolutionInputGradient)) return window;
  std::swap(window.in_channels, window.out_channels);
  for (WindowAxis* axis : {&window.height, &window.width}) {
    std::swap(axis->input, axis->output);
    axis->pad_before = axis->size - 1 - axis->pad_before;
  }
  return window;
}

FunctionBody ChooseWinograd(const FunctionBody& function, const PassContext& /*context*/) {
  if (std::ranges::none_of(function.graph->nodes(),
                           [](const Node* node) { return IsPlanarConvolution(*node); }))
    return function;
  const Uses uses(function);
  Rewriter rewriter(function);
  for (const Node* node : uses.nodes()) {
    const int64_t tile = ChooseTile(*node, uses);
    const Builder builder(*rewriter.graph(), *node);
    if (tile == 0) {
      rewriter.Keep(*node);
    } else if (node->Is(OpRole::kConvolutionFilterGradient)) {
      rewriter.Replace(*node, Values{AddFilterGradient(*node, tile, rewriter)});
    } else {
      rewriter.Replace(
          *node, OutputsOf(*builder.AddLike(rewriter.Map(node->inputs), {{kWinogradAttr, tile}})));
    }
  }
  return rewriter.Finish();
}

}  // namespace runnel::passes
