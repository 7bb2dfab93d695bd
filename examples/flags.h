// The examples' command lines.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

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
  std::string kernels = "auto";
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

struct OnnxFlags {
  std::string model;
  std::string photos;
  std::string export_path = "fine_tuned.onnx";
  std::string log;
  std::string features;
  std::vector<std::string> trainable = {"*"};
  int64_t size = 224;
  // ImageNet's.
  std::vector<float> mean = {0.485F, 0.456F, 0.406F};
  std::vector<float> deviation = {0.229F, 0.224F, 0.225F};
  int64_t steps = 100;
  int64_t batch_size = 8;
  double learning_rate = 1e-3;
  double backbone_learning_rate = 1e-5;
  int64_t seed = 0;
  int threads = 0;
};

// These exit with 0 after --help, and with 2 after a wrong call.
Flags ParseFlagsOrExit(int argc, char** argv);
ClusterFlags ParseClusterFlagsOrExit(int argc, char** argv);
TransformerFlags ParseTransformerFlagsOrExit(int argc, char** argv);
FineTuneFlags ParseFineTuneFlagsOrExit(int argc, char** argv);
OnnxFlags ParseOnnxFlagsOrExit(int argc, char** argv);

}  // namespace examples
