// The examples' command lines.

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

struct ClusterFlags : Flags {
  std::string tls_authority;
  std::string tls_certificate;
  std::string tls_key;
  bool insecure = false;
  double peer_timeout = 30;
};

struct TransformerFlags {
  std::string text_file;
  int64_t steps = 1000;
  int64_t sample_length = 400;
  int64_t seed = 0;
  int threads = 0;
};

struct FineTuneFlags {
  std::string model_dir;
  std::string data_dir;
  std::string export_dir;
  int64_t steps = 300;
  int threads = 0;
};

// These exit with 0 after --help, and with 2 after a wrong call.
Flags ParseFlagsOrExit(int argc, char** argv);
ClusterFlags ParseClusterFlagsOrExit(int argc, char** argv);
TransformerFlags ParseTransformerFlagsOrExit(int argc, char** argv);
FineTuneFlags ParseFineTuneFlagsOrExit(int argc, char** argv);

}  // namespace examples
