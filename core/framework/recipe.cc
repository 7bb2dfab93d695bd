#include "runnel/core/framework/recipe.h"

#include <algorithm>

#include "runnel/core/base/errors.h"

namespace runnel {

void FollowsRecipe(OpBuilder& op) {
  op.Output("outputs: Tout")
      .Input("inputs: Tin")
      .Attr("Tin: list(type)")
      .Attr("Tout: list(type)")
      .Trait(OpTrait::kCustomWrapper)
      .ShapeFn([](ShapeContext& c) {
        const Recipe* recipe = c.call().node.recipe.get();
        if (recipe == nullptr) return InvalidArgument("only the compiler can add this op");
        c.call().result.outputs = recipe->outputs;
        return OkStatus();
      });
}

}  // namespace runnel
