// The command line of the Fashion-MNIST example.

#pragma once

#include <cstdint>
#include <string>

namespace examples {

struct Flags {
  std::string data_dir;
  std::string logdir = "fashion_mnist_logs";
  std::string export_dir;
  // Four passes over the training set.
  int64_t max_steps = 1875;
  int64_t save_every_steps = 200;
  int keep = 3;
  int64_t seed = 0;
  int threads = 0;
  bool use_plugins = true;
};

// Exits with 0 after --help, and with 2 after a wrong call.
Flags ParseFlagsOrExit(int argc, char** argv);

}  // namespace examples
