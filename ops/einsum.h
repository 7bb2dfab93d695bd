// Reads an Einsum's equation. Its shape function and its kernel both get it from here.

#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "runnel/core/base/status.h"
#include "runnel/core/framework/shape.h"

namespace runnel {

struct EinsumTerms {
  // One character for each dimension. Those that an ellipsis stands for are below ' '.
  std::vector<std::string> inputs;
  std::string output;
  // Dimensions under an ellipsis broadcast, so an input may have 1 in place of the size.
  std::map<char, int64_t> sizes;
  // False if an input with an ellipsis has an unknown rank. Then nothing else is set.
  bool has_rank = true;

  Shape ShapeOf(std::string_view labels) const;
};

StatusOr<EinsumTerms> ParseEinsum(std::string_view equation, std::span<const Shape> inputs);

}  // namespace runnel
