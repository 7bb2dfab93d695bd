// Ops that only the compiler adds.

#include "runnel/core/framework/fused_op_params.h"
#include "runnel/ops/common.h"

namespace runnel {
namespace {

RUNNEL_OP("_Elementwise")
    .Doc("Elementwise ops and reductions, run tile by tile.")
    .With(HasFusedParams);
RUNNEL_OP("_Update")
    .Doc("Changes a variable in place by elementwise ops.")
    .Input("resource: resource")
    .Writes("resource")
    .With(HasFusedParams);
RUNNEL_OP("_FusedMatMul")
    .Doc("Matmuls of strided operands, with their post-ops and epilogue.")
    .With(HasFusedParams);
RUNNEL_OP("_Convolution")
    .Doc("A convolution, with its post-ops and epilogue.")
    .With(HasFusedParams);
RUNNEL_OP("_DepthwiseBlock")
    .Doc("A depthwise convolution and its neighbours, band by band.")
    .With(HasFusedParams);
RUNNEL_OP("_FilterGradient")
    .Doc("Conv2DBackpropFilter, by Winograd's method or the direct one.")
    .With(HasFusedParams);
RUNNEL_OP("_Attention")
    .Doc("Two matmuls and the fused loop between them. The scores are never stored whole.")
    .With(HasFusedParams);
RUNNEL_OP("_Pack")
    .Doc("A matrix, packed into the panels that a matmul reads.")
    .With(HasFusedParams);
RUNNEL_OP("_Int8MatMul")
    .Doc("Matmuls of 8-bit integers, with their scales, post-ops, epilogue and rounding.")
    .With(HasFusedParams);
RUNNEL_OP("_Int8Convolution").Doc("The same for a convolution.").With(HasFusedParams);
RUNNEL_OP("_PackInt8")
    .Doc("8-bit weights, packed into the panels that those two read.")
    .With(HasFusedParams);
RUNNEL_OP("_DequantizingMatMul")
    .Doc("_FusedMatMul by 8-bit weights, which it dequantizes as it goes.")
    .With(HasFusedParams);
RUNNEL_OP("_PackBytes").Doc("8-bit weights, packed as that reads them.").With(HasFusedParams);
RUNNEL_OP("_ClaimedMatMul").Doc("Matmuls that a plugin's provider runs.").With(HasFusedParams);
RUNNEL_OP("_ClaimedConvolution")
    .Doc("A convolution, or a gradient of one, that a plugin's provider runs.")
    .With(HasFusedParams);
RUNNEL_OP("_ClaimedAttention").Doc("Attention that a plugin's provider runs.").With(HasFusedParams);
RUNNEL_OP("_ClaimedPack")
    .Doc("Weights, packed as a plugin's provider reads them.")
    .With(HasFusedParams);
RUNNEL_OP("_Lookups")
    .Doc("Gathers from several tables, straight into their stack or concat.")
    .With(HasFusedParams);
RUNNEL_OP("_Piecewise")
    .Doc("An op on a narrow type, widened a piece at a time.")
    .With(HasFusedParams)
    .ShapeFn([](ShapeContext& c) -> Status {
      internal::InferenceCall& call = c.call();
      const NodeDef* narrow = ParamsOf<NodeDef>(call.node);
      if (narrow == nullptr) return InvalidArgument("only the compiler can add this op");
      RUNNEL_ASSIGN_OR_RETURN(call.result, InferOutputs(*narrow, call.inputs, call.values_vary));
      return OkStatus();
    });

void OfFloat(OpBuilder& op) { op.Input("x: float").Output("y: float").ShapeFn(SameAsFirstInput); }

RUNNEL_OP("_Bfloat16High").Doc("The nearest bfloat16 number that is finite if x is.").With(OfFloat);
RUNNEL_OP("_Bfloat16Low")
    .Doc("The bfloat16 number nearest to what _Bfloat16High leaves.")
    .With(OfFloat);
RUNNEL_OP("_AddCorrection")
    .Doc("x + correction where x is finite, and x elsewhere.")
    .With(OfFloat)
    .Input("correction: float");

}  // namespace
}  // namespace runnel
