#include <iostream>

#include "runnel/runnel.h"

namespace nn = runnel::nn;
namespace training = runnel::training;

int main() {
  const runnel::Scope s = runnel::Scope::NewEagerScope();
  const runnel::Output x = s.AsOutput({{0.0, 0.0}, {0.0, 1.0}, {1.0, 0.0}, {1.0, 1.0}});
  const nn::Sequential model = {nn::Dense(s, {.units = 8}), nn::Tanh, nn::Dense(s, {.units = 1})};

  training::Adam adam({.learning_rate = 0.05});
  for (int step = 0; step < 500; ++step) {
    const runnel::GradientTape tape(s);
    adam.Minimize(s, nn::MeanSquaredError(s, model(s, x), {{0}, {1}, {1}, {0}}));
  }

  const training::Saver saver(s);
  const runnel::StatusOr<std::string> path = saver.Save("xor_checkpoint/model");
  const runnel::Status restored = path.ok() ? saver.Restore(*path) : path.status();
  std::cout << (model(s, x) > 0.5)[{runnel::kEllipsis, 0}] << "\nrestored: " << restored << '\n';
  return s.ok() && restored.ok() ? 0 : 1;
}
