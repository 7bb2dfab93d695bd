// The base of all layers, and their composition in sequence.

#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runnel/cc/graph/scope.h"
#include "runnel/cc/variables/variable.h"

namespace runnel::internal {
class FreezeSwitch;
class VariableUses;
}  // namespace runnel::internal

namespace runnel::nn {

namespace internal {
class Weights;
}

struct Mode {
  // Whether dropout drops, and batch normalization uses and learns from the batch.
  bool training = false;
  // [batch, steps], false or zero at padding. The recurrent layers, MultiHeadAttention and
  // GlobalAveragePool1D leave those steps out. Other layers take no notice of it.
  Output mask = {};
};

using Activation = std::function<Output(const Scope&, const Output&)>;

// A function of one value, with weights. It works eagerly, in a Function and in a graph alike.
// Copies share the weights, so any layer can be held as a Layer. Thread-safe.
//
// The weights are made at the first call, in the Scope that the layer was made with, for the dtype
// and the last dimension of that input. Where that size is not known, as in a loop, give it as the
// option `inputs`. They are named after the kind of layer, or after the Scope's WithName.
class Layer {
 public:
  using Forward = std::function<Output(const Scope&, const Output&, const Mode&)>;

  // A layer with no weights of its own, from an Activation or a Forward.
  template <std::convertible_to<Activation> F>
    requires(!std::derived_from<F, Layer>)
  Layer(F activation)
      : Layer(Forward([function = std::move(activation)](const Scope& s, const Output& x,
                                                         const Mode&) { return function(s, x); })) {
  }
  Layer(Forward forward);

  Layer(const Layer&);
  Layer& operator=(const Layer&);
  ~Layer();

  Output operator()(const Scope& scope, const Input& x, const Mode& mode = {},
                    Location location = Location::current()) const;

  // All that it has made or used so far, trainable or not, through other layers and Functions too.
  std::vector<Variable> variables() const;

  // As Keras's `trainable = False` and True, for those variables and for any that it comes to use.
  // Optimizers leave frozen ones alone, and a frozen BatchNorm works as in inference. Of calls on a
  // layer and on its parts, the latest holds. Ops that are in a graph already do not change.
  void Freeze() const { SetFrozen(true); }
  void Unfreeze() const { SetFrozen(false); }

  // Calls the layer on `x`, which makes its weights, and returns a table of the layers that ran,
  // with their output shapes and their weights.
  StatusOr<std::string> Summary(const Scope& scope, const Input& x,
                                Location location = Location::current()) const;

 protected:
  using WeightedForward =
      std::function<Output(const Scope&, const Output&, const Mode&, internal::Weights&)>;

  Layer(const Scope& scope, std::string_view kind, WeightedForward forward);
  Layer(Forward forward, const std::vector<Layer>& parts);

  // Those of a layer that was made with a Scope.
  internal::Weights& weights() const { return *weights_; }

 private:
  void SetFrozen(bool frozen) const;

  Forward forward_;
  std::shared_ptr<internal::Weights> weights_;
  std::shared_ptr<const std::vector<Layer>> parts_;
  std::shared_ptr<runnel::internal::VariableUses> uses_;
  std::shared_ptr<runnel::internal::FreezeSwitch> freezing_;
};

// Each layer in turn.
class Sequential : public Layer {
 public:
  Sequential(std::initializer_list<Layer> layers) : Sequential(std::vector(layers)) {}
  explicit Sequential(const std::vector<Layer>& layers);
};

}  // namespace runnel::nn
