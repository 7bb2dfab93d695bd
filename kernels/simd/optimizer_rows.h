// Optimizers' updates of a row of elements, in place and in one pass over memory.

#pragma once

#include <array>
#include <cstdint>

namespace runnel::simd {

template <typename T>
struct OptimizerRow {
  // The variable, and then its slots, in the order of the op's inputs.
  std::array<T*, 4> state;
  const T* gradient;
  int64_t size;
};

// A rule reads the settings that it has.
template <typename T>
struct OptimizerSettings {
  // For Adam, with the bias correction.
  T rate = 0;
  // How much of the velocity, or of Adam's mean, a step keeps.
  T momentum = 0;
  // How much of the mean square.
  T rho = 0;
  T epsilon = 0;
  bool nesterov = false;
  bool freezes_slots = false;

  // FTRL either keeps its linear term times the rate, or divides the other terms by the rate.
  T times = 1;
  T over = 1;
  T power = 0;
  T l1 = 0;
  T l2 = 0;
};

template <typename T>
using OptimizerRule = void (*)(OptimizerSettings<T> settings, OptimizerRow<T> row);

template <typename T>
struct OptimizerRules {
  OptimizerRule<T> gradient_descent;
  OptimizerRule<T> momentum;
  // With the rate inside the velocity.
  OptimizerRule<T> keras_momentum;
  OptimizerRule<T> adam;
  OptimizerRule<T> adagrad;
  OptimizerRule<T> adadelta;
  // Centered if the row has three slots, of which the mean is the first.
  OptimizerRule<T> rms_prop;
  OptimizerRule<T> ftrl;
};

// For float and double, and the best instruction set that the CPU has.
template <typename T>
const OptimizerRules<T>& GetOptimizerRules();
template <>
const OptimizerRules<float>& GetOptimizerRules();
template <>
const OptimizerRules<double>& GetOptimizerRules();

}  // namespace runnel::simd
