// Small computations whose gradients are checked by finite differences.

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runnel/runnel.h"

namespace runnel::test {

using S = const Scope&;
using X = const std::vector<Output>&;
using Outputs = std::vector<Output>;
using Ints = std::vector<int64_t>;

struct GradientCase {
  enum Kind {
    kAnyOrder,
    // The op computes in float, which needs a larger step and a looser tolerance.
    kInFloat,
  };

  std::string name;
  // Of the inputs, which are doubles between 0.5 and 1.5.
  std::vector<Shape> shapes;
  std::function<Output(S, X)> build;
  Kind kind = kAnyOrder;
};

// The op on the inputs and then on further values. All its floating-point outputs count.
GradientCase OpCase(const std::string& op, const std::vector<Shape>& shapes,
                    const std::vector<Input>& further = {}, const Attrs& attrs = {},
                    GradientCase::Kind kind = GradientCase::kAnyOrder);

// One vector of all the floating-point values' elements.
Output Joined(S s, const Outputs& values);

std::vector<GradientCase> MathCases();
std::vector<GradientCase> ArrayCases();
std::vector<GradientCase> NetworkCases();
std::vector<GradientCase> ControlCases();
std::vector<GradientCase> SignalCases();

}  // namespace runnel::test
