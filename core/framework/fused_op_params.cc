#include "runnel/core/framework/fused_op_params.h"

#include <algorithm>

#include "runnel/core/base/errors.h"

namespace runnel {

void HasFusedParams(OpBuilder& op) {
  op.Output("outputs: Tout")
      .Input("inputs: Tin")
      .Attr("Tin: list(type)")
      .Attr("Tout: list(type)")
      .Trait(OpTrait::kCustomWrapper)
      .ShapeFn([](ShapeContext& c) {
        const FusedOpParams* params = c.call().node.params.get();
        if (params == nullptr) return InvalidArgument("only the compiler can add this op");
        c.call().result.outputs = params->outputs;
        return OkStatus();
      });
}

}  // namespace runnel
