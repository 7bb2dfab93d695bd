
#pragma once

#include "runnel/core/graph/rewriter.h"
#include "runnel/kernels/fused/recipes.h"
#include "runnel/passes/invariance.h"
#include "runnel/passes/layouts.h"

namespace runnel::passes {

// The ops after a product that its kernel can do in registers: scaling and shifting its columns, as
// biases and batch norms do, adding a residual, and clamping.
class FinishChain {
 public:
  // `last` gives the product, whose rows have that many columns.
  FinishChain(const Node& last, int64_t columns) : last_(&last), columns_(columns) {}

  const Node& last() const { return *last_; }

  // Takes in the op if it can. It must be the only use of the last one.
  bool TryAdd(Uses::Use use, const Layouts& layouts, const Invariance& invariance);

  // Adds the nodes that work out the scale and the bias, and the inputs that the epilogue refers
  // to.
  void Describe(Rewriter& rewriter, fused::EpilogueRecipe& recipe, Values& inputs) const;

 private:
  struct Link {
    const Node* node;
    // "Mul", "AddV2" or "Sub".
    std::string_view loop;
    Endpoint vector;
  };

  bool TryClamp(const Node& node, std::string_view loop, Endpoint other);
  bool IsVector(const Node& node, int input) const;

  const Node* last_;
  int64_t columns_;
  std::vector<Link> links_;
  std::vector<std::string_view> parts_;
  std::optional<Layout> residual_;
  simd::Finish limits_;
};

}  // namespace runnel::passes
