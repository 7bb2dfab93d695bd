// Every registered op has a case: a recorded answer in testdata/, or a test that is listed here.

#include <algorithm>
#include <map>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>

#include "runnel/core/framework/op_registry.h"
#include "runnel/testing/files.h"
#include "runnel/testing/op_cases.h"

namespace runnel {
namespace {

// Each file is among this test's `data` in BUILD.
constexpr const char* kCallables = "cc/session/callable_test.cc";
constexpr const char* kClaims = "compiler/claims_test.cc";
constexpr const char* kConvolutions = "compiler/convolutions_test.cc";
constexpr const char* kFused = "compiler/fused_kernels_test.cc";
constexpr const char* kInputs = "kernels/unrecorded_inputs_test.cc";
constexpr const char* kInt8 = "compiler/int8_passes_test.cc";
constexpr const char* kJoined = "compiler/joined_steps_test.cc";
constexpr const char* kPasses = "compiler/passes_test.cc";
constexpr const char* kQuantized = "kernels/quantized_ops_test.cc";
constexpr const char* kRanks = "training/distributed/on_each_rank.cc";
constexpr const char* kSampling = "kernels/sampling_test.cc";
constexpr const char* kSequences = "cc/nn/sequences_test.cc";
constexpr const char* kTabular = "kernels/tabular_ops_test.cc";
constexpr const char* kTrees = "kernels/boosted_trees_test.cc";
constexpr const char* kUnrecorded = "kernels/unrecorded_ops_test.cc";

struct WrittenTest {
  const char* file;
  const char* name;
};

// For each op without a recorded answer, a test that checks its values.
std::map<std::string, WrittenTest> WrittenTests() {
  return {
      {"BoostedTreesEnsembleResourceHandleOp", {kTrees, "OfOneNameShareAResource"}},
      {"BoostedTreesExampleDebugOutputs", {kTrees, "TellsEachRowsPath"}},
      {"BoostedTreesQuantileStreamResourceHandleOp", {kTrees, "OfOneNameShareAResource"}},
      {"InitializeTableFromTextFileV2", {kUnrecorded, "ATableIsFilledFromTheLinesOfAFile"}},
      {"PrintV2", {kUnrecorded, "PrintWritesTheStringAndItsEnd"}},
      {"RestoreV2", {kUnrecorded, "RestoreReadsATensorOrASliceOfIt"}},
      {"RunnelAllGather", {kRanks, "ReduceBroadcastAndGather"}},
      {"RunnelAllReduce", {kRanks, "ReduceBroadcastAndGather"}},
      {"RunnelAllReduceN", {kRanks, "ReduceBroadcastAndGather"}},
      {"RunnelArgSortRows", {kUnrecorded, "RowsAreSortedLexicographically"}},
      {"RunnelBroadcast", {kRanks, "ReduceBroadcastAndGather"}},
      {"RunnelCountNGrams", {kTabular, "NGramsAreCountedWithGaps"}},
      {"RunnelImageProjectiveTransformGrad",
       {kUnrecorded, "TheGradientOfAProjectionIsItsTranspose"}},
      {"RunnelIndexOf", {kTabular, "AKeyIsFoundAtItsLastPlace"}},
      {"RunnelMurmurHash3", {kTabular, "MurmurHashGivesTheKnownValues"}},
      {"RunnelNonMaxSuppressionByClass", {kSampling, "EachClassKeepsItsOwnBoxes"}},
      {"RunnelPairwiseCoupling", {kTabular, "CouplingRecoversProbabilitiesThatAgree"}},
      {"RunnelPoolRegions", {kSampling, "ACellPoolsWhatItCovers"}},
      {"RunnelPoolRegionsGrad", {kSampling, "ACellPoolsWhatItCovers"}},
      {"RunnelResize", {kSampling, "ResizingAgreesWithTensorFlowsOp"}},
      {"RunnelResizeGrad", {kSampling, "ResizingAgreesWithTensorFlowsOp"}},
      {"RunnelSamplePoints", {kSampling, "PointsOutsideAnImageReadAsAsked"}},
      {"RunnelSamplePointsGrad", {kSampling, "APointsGradientIsTheImagesSlope"}},
      {"RunnelSplitStrings", {kTabular, "SplitStringsArePadded"}},
      {"RunnelTokenize", {kTabular, "ATokensLengthIsInCharacters"}},
      {"RunnelTreeEnsemble", {kTabular, "AForestsIndicesAreChecked"}},
      {"SegmentSumV2", {kUnrecorded, "SegmentSumFillsTheRowsThatWereAskedFor"}},
      {"_AddCorrection", {kUnrecorded, "AFloatSplitsIntoTwoBfloat16Numbers"}},
      {"_Arg", {kCallables, "BindsEachKindOfArgumentAndReportsWhatItUpdates"}},
      {"_Attention", {kFused, "AttendOverAnyNumberOfQueriesAndKeys"}},
      {"_Bfloat16High", {kUnrecorded, "AFloatSplitsIntoTwoBfloat16Numbers"}},
      {"_Bfloat16Low", {kUnrecorded, "AFloatSplitsIntoTwoBfloat16Numbers"}},
      {"_ClaimedAttention", {kClaims, "AttentionIsOneStep"}},
      {"_ClaimedConvolution", {kClaims, "ConvolutionsAndTheirGradientsAreOffered"}},
      {"_ClaimedMatMul", {kClaims, "MatMulsKeepTheirViewsPostOpsAndEpilogues"}},
      {"_ClaimedPack", {kClaims, "WeightsArePackedOnceForEachOfTheirValues"}},
      {"_Convolution", {kPasses, "TransposesBetweenConvolutionsCancel"}},
      {"_DenseHashTable", {kInputs, "ADenseTableImportsBucketsAndExportsEntries"}},
      {"_DepthwiseBlock", {kFused, "RunADepthwiseBlockAsOneStep"}},
      {"_Dequantize", {kQuantized, "ScalesAndZeroPointsBroadcast"}},
      {"_DequantizingMatMul", {kInt8, "LargeWeightsOfAFloatMatMulStayBytes"}},
      {"_Elementwise", {kFused, "ReduceAlongEachAxisWithinALoop"}},
      {"_FilterGradient", {kConvolutions, "AFiltersGradientTakesAnyWindow"}},
      {"_FusedMatMul", {kPasses, "GeluIsPartOfItsMatMulHoweverItIsSpelled"}},
      {"_HostRecv", {kUnrecorded, "AHostReceivesWhatTheCallerSent"}},
      {"_HostSend", {kCallables, "KeepsSendsThatNoResultDependsOn"}},
      {"_Int8Convolution", {kInt8, "AResidualNetworkPassesBytesFromStepToStep"}},
      {"_Int8MatMul", {kInt8, "AMatMulTakesWhatFollowsIt"}},
      {"_IntegerConv2D", {kQuantized, "ConvolutionsPadWithTheZeroPoint"}},
      {"_IntegerMatMul", {kQuantized, "MatMulsBroadcastTheirBatches"}},
      {"_IntegerMaxPool", {kQuantized, "PoolsAndTablesTakeBothTypes"}},
      {"_Intermediate", {kUnrecorded, "AGradientGetsAValueFromInsideABranch"}},
      {"_LookUpBytes", {kQuantized, "PoolsAndTablesTakeBothTypes"}},
      {"_LookupTableIsFilled", {kUnrecorded, "ATableIsFilledFromTheLinesOfAFile"}},
      {"_Lookups", {kJoined, "LookupsGoStraightIntoTheirStack"}},
      {"_LstmSteps", {kSequences, "OpsHalveTheCellAndCheckTheirShapes"}},
      {"_LstmStepsGrad", {kSequences, "OpsHalveTheCellAndCheckTheirShapes"}},
      {"_Pack", {kUnrecorded, "PackedWeightsFollowTheirVariable"}},
      {"_PackBytes", {kInt8, "LargeWeightsOfAFloatMatMulStayBytes"}},
      {"_PackInt8", {kInt8, "WeightsArePackedOnceAndStayBytes"}},
      {"_Piecewise", {kUnrecorded, "ALargeNarrowTensorIsWidenedInPieces"}},
      {"_Quantize", {kQuantized, "ScalesAndZeroPointsBroadcast"}},
      {"_QuantizeDynamically", {kQuantized, "ADynamicRangeCoversZeroAndEveryElement"}},
      {"_RandomPositions", {kUnrecorded, "RandomStreamsGoBackToTheirSavedPositions"}},
      {"_Recv", {kCallables, "KeepsSendsThatNoResultDependsOn"}},
      {"_Retval", {kCallables, "BindsEachKindOfArgumentAndReportsWhatItUpdates"}},
      {"_Send", {kCallables, "KeepsSendsThatNoResultDependsOn"}},
      {"_SetRandomPositions", {kUnrecorded, "RandomStreamsGoBackToTheirSavedPositions"}},
      {"_UnsafeReadVariable", {kUnrecorded, "AnUnsafeReadGivesTheVariablesValue"}},
      {"_Update", {kPasses, "AnOptimizerInElementwiseOpsMakesOnePassOverEachVariable"}},
      {"_Weight", {kUnrecorded, "PackedWeightsFollowTheirVariable"}},
      {"_WithGradient", {kUnrecorded, "ACustomGradientLeavesTheValueAlone"}},
  };
}

// Without its comments. Empty if the file has no such test.
std::string BodyOf(const WrittenTest& written) {
  std::istringstream source(test::ReadBytes(written.file));
  const std::string end_of_heading = std::string(", ") + written.name + ") {";
  std::string body;
  bool is_inside = false;
  for (std::string line; std::getline(source, line);) {
    if (is_inside && line == "}") break;
    if (is_inside) body.append(line, 0, line.find("//")).push_back('\n');
    if (line.starts_with("TEST") && line.ends_with(end_of_heading)) is_inside = true;
  }
  return body;
}

// Whether the code has the op's name as a string, or calls its wrapper.
bool Names(const std::string& code, const std::string& op) {
  std::string wrapper = op;
  for (const std::string_view prefix : {"_", "Runnel"}) {
    if (wrapper.starts_with(prefix)) wrapper.erase(0, prefix.size());
  }
  return code.find('"' + op + '"') != std::string::npos ||
         code.find("ops::" + wrapper + "(") != std::string::npos;
}

// Whether a case in the op's own file has a node of that op, and succeeds.
bool HasRecordedAnswer(const std::string& op) {
  static const std::vector<std::string> kFiles = test::FilesIn("kernels/testdata");
  if (!std::ranges::binary_search(kFiles, op + ".cases")) return false;
  // NodeDef's field `op` on the wire: its tag, its length and its bytes.
  std::string field = "\x12";
  field.push_back(static_cast<char>(op.size()));
  field += op;
  const std::vector<test::OpCase> cases = test::ReadOpCases("kernels/testdata/" + op + ".cases");
  return std::ranges::any_of(cases, [&](const test::OpCase& each) {
    return each.error_code.empty() && each.graph_def.find(field) != std::string::npos;
  });
}

TEST(OpCoverage, EachOpHasARecordedAnswerOrAWrittenTest) {
  const std::map<std::string, WrittenTest> written = WrittenTests();
  const std::vector<const OpDef*> ops = *AllOps();
  for (const OpDef* op : ops) {
    const std::string& name = op->name;
    EXPECT_TRUE(HasRecordedAnswer(name) || written.contains(name))
        << name << " has no case. Record TensorFlow's answers as tools/oracle/README.md says, or "
        << "write a test and list it in " << __FILE__;
  }
}

TEST(OpCoverage, EachWrittenTestNamesItsOp) {
  for (const auto& [op, written] : WrittenTests()) {
    EXPECT_TRUE(FindOp(op).ok()) << op << " is not registered";
    EXPECT_TRUE(Names(BodyOf(written), op))
        << written.file << " has no test " << written.name << " that names " << op;
  }
}

}  // namespace
}  // namespace runnel
