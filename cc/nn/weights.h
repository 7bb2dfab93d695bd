// Creates a layer's weights at its first call, and checks them at later ones.

#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "runnel/cc/nn/initializers.h"
#include "runnel/cc/variables/freezing.h"
#include "runnel/cc/variables/variable.h"
#include "runnel/core/base/errors.h"

namespace runnel::nn::internal {

// The variables of one layer, each made when it is first asked for. Thread-safe.
class Weights {
 public:
  Weights(const Scope& scope, std::string_view kind);

  // One of the type of `like`. It is an error, in `caller`, if `like` is one, if a size is unknown,
  // or if the weight exists and is different.
  Variable Get(const Scope& caller, const std::string& name, const Output& like, const Shape& shape,
               const Initializer& initializer, bool trainable = true);

  // Two integers that are new each time that they are computed, and that a checkpoint resumes.
  Output NextSeed(const Scope& caller);

  std::vector<Variable> variables() const;
  // The layer's, which the names of its weights begin with.
  std::string name() const;
  runnel::internal::FreezeSwitch& freezing() { return freezing_; }

 private:
  Variable FindOrCreate(const Scope& caller, const std::string& name, const Shape& shape,
                        DType dtype, const Initializer& initializer, bool trainable);
  std::vector<int64_t> SeedOf(const std::string& name) const;

  const Scope scope_;
  runnel::internal::FreezeSwitch freezing_;
  mutable std::mutex mutex_;
  std::vector<std::pair<std::string, Variable>> variables_;
};

template <typename... Pieces>
Output Mistake(const Scope& s, const Pieces&... pieces) {
  return s.Fail(InvalidArgument(pieces...)).output(0);
}

}  // namespace runnel::nn::internal
