// Values whose every element is a function of one byte, as an activation between a _Dequantize and
// a _Quantize is. The same ops on all 256 bytes give that function as a table:
//
//   _Quantize(Sigmoid(_Dequantize(q)))   is   _LookUpBytes(q, _Quantize(Sigmoid(_Dequantize(all))))

#pragma once

#include <optional>

#include "runnel/compiler/analysis/invariance.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel::passes {

class ByteFunctions {
 public:
  ByteFunctions(const Uses& uses, const Invariance& invariance, Rewriter& rewriter)
      : invariance_(invariance),
        rewriter_(rewriter),
        functions_(uses.num_ids()),
        follows_sums_(uses.num_ids()) {}

  // Given each free node of the old graph in turn, once the rewriter has it, and whether it is an
  // integer product or has become one.
  void Note(const Node& node, bool gives_sums);

  // Adds a look-up for a node that gives bytes, if it is such a function, and does more than an
  // int8 kernel could.
  std::optional<Endpoint> LookUp(const Node& node) const;

 private:
  // Its values are those of the new graph.
  struct Function {
    Endpoint argument = {};
    Endpoint table = {};
    bool only_clamps = true;
  };

  std::optional<Function> OfElementwise(const Node& node);

  const Invariance& invariance_;
  Rewriter& rewriter_;
  // By node id.
  std::vector<std::optional<Function>> functions_;
  // Whether it is computed from integer sums and weights alone, element by element.
  std::vector<bool> follows_sums_;
};

}  // namespace runnel::passes
