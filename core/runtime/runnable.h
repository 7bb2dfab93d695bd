#pragma once

#include <span>

#include "runnel/core/framework/run_control.h"
#include "runnel/core/framework/tensor.h"

namespace runnel {

// A function that is ready to run, in this process or across a cluster. Thread-safe.
class Runnable {
 public:
  virtual ~Runnable() = default;

  // The arguments must suit the function in dtype and shape. A result that fits its destination
  // may be computed there, and any may be borrowed. There need be no destinations.
  virtual Status RunInto(std::span<const Tensor> arguments, std::span<Tensor> results,
                         std::span<const std::span<std::byte>> destinations,
                         const RunControl& control) const = 0;
  // The same, but no result is borrowed.
  Status Run(std::span<const Tensor> arguments, std::span<Tensor> results,
             const RunControl& control) const;
  // Does now what the first run with arguments of these shapes would do once.
  virtual Status WarmUp(std::span<const Shape> shapes) const = 0;
};

}  // namespace runnel
