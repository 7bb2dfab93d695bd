// The ops that gradients could reach but do not go through. Others take or give nothing that has
// one.

#include "runnel/cc/gradients/ops/common.h"

namespace runnel::gradients {
namespace {

RUNNEL_GRADIENTS({"StopGradient", "ZerosLike", "OnesLike", "Ceil", "Floor", "Rint", "Round",
                  "FloorDiv", "TruncateDiv"},
                 NoGradients);

RUNNEL_GRADIENTS({"AdjustHue",
                  "Bincount",
                  "Bitcast",
                  "CombinedNonMaxSuppression",
                  "CropAndResizeGradBoxes",
                  "CropAndResizeGradImage",
                  "DenseBincount",
                  "FakeQuantWithMinMaxArgsGradient",
                  "FakeQuantWithMinMaxVarsGradient",
                  "FakeQuantWithMinMaxVarsPerChannelGradient",
                  "HSVToRGB",
                  "LinSpace",
                  "ListDiff",
                  "LookupTableExportV2",
                  "LookupTableFindV2",
                  "Mfcc",
                  "Mod",
                  "NonMaxSuppressionV5",
                  "OneHot",
                  "ParseExample",
                  "ParseExampleV2",
                  "ParseSingleExample",
                  "PreventGradient",
                  "Qr",
                  "RaggedBincount",
                  "RaggedRange",
                  "RandomGamma",
                  "RandomPoissonV2",
                  "RandomShuffle",
                  "Range",
                  "ResizeArea",
                  "RunnelAllGather",
                  "RunnelAllReduce",
                  "RunnelAllReduceN",
                  "RunnelBroadcast",
                  "RunnelImageProjectiveTransformGrad",
                  "RunnelPoolRegionsGrad",
                  "RunnelSamplePointsGrad",
                  "RunnelPairwiseCoupling",
                  "RunnelTreeEnsemble",
                  "ScaleAndTranslateGrad",
                  "SparseBincount",
                  "Svd",
                  "TruncateMod",
                  "Unique",
                  "UniqueV2",
                  "UniqueWithCounts",
                  "UniqueWithCountsV2"},
                 NotDifferentiable);

RUNNEL_GRADIENTS({"BoostedTreesAggregateStats", "BoostedTreesCalculateBestFeatureSplit",
                  "BoostedTreesCalculateBestFeatureSplitV2",
                  "BoostedTreesCalculateBestGainsPerFeature", "BoostedTreesFlushQuantileSummaries",
                  "BoostedTreesMakeQuantileSummaries", "BoostedTreesMakeStatsSummary",
                  "BoostedTreesPredict", "BoostedTreesQuantileStreamResourceGetBucketBoundaries",
                  "BoostedTreesTrainingPredict"},
                 NotDifferentiable);

}  // namespace
}  // namespace runnel::gradients
