#include "examples/flags.h"

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>

#include <CLI/CLI.hpp>

#ifdef BAZEL_CURRENT_REPOSITORY
#include "tools/cpp/runfiles/runfiles.h"
#endif

namespace examples {
namespace {

namespace fs = std::filesystem;

// Bazel puts the data set among the program's runfiles. Otherwise, Debian may have installed it.
std::string BundledDataDir() {
#ifdef BAZEL_CURRENT_REPOSITORY
  using bazel::tools::cpp::runfiles::Runfiles;
  std::error_code ignored;
  const std::unique_ptr<Runfiles> runfiles(
      Runfiles::Create(fs::read_symlink("/proc/self/exe", ignored), BAZEL_CURRENT_REPOSITORY));
  if (runfiles == nullptr) return "";
  return fs::path(runfiles->Rlocation("runnel_fashion_mnist/train-images-idx3-ubyte.gz"))
      .parent_path();
#else
  const std::string debians = "/usr/share/datasets/fashion-mnist";
  return fs::exists(debians) ? debians : "";
#endif
}

// `bazel run` starts a program in another folder than the user's.
std::string FromUsersFolder(const std::string& path) {
  const char* folder = std::getenv("BUILD_WORKING_DIRECTORY");
  return folder == nullptr || path.empty() ? path : (fs::path(folder) / path).string();
}

void AddCount(CLI::App& app, const char* name, auto& count, const char* help) {
  app.add_option(name, count, help)
      ->capture_default_str()
      ->check(CLI::Range(int64_t{0}, int64_t{1} << 48, "COUNT"));
}

CLI::Option* AddPath(CLI::App& app, const char* name, std::string& path, const char* help) {
  return app.add_option(name, path, help)->type_name("PATH")->capture_default_str();
}

void AddThreads(CLI::App& app, int& threads) {
  app.add_option("--threads", threads, "The most threads to use; 0 uses every CPU")
      ->check(CLI::Range(0, 1024));
}

void AddClothes(CLI::App& app, std::string& data_dir, std::string& export_dir) {
  AddPath(app, "--export", export_dir, "A folder for the trained network, as a SavedModel");
  AddPath(app, "--data-dir", data_dir, "A folder with the four IDX files, gzipped or not");
}

void ParseOrExit(CLI::App& app, int argc, char** argv, std::initializer_list<std::string*> paths) {
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    std::exit(app.exit(help));
  } catch (const CLI::ParseError& error) {
    std::fprintf(stderr, "error: INVALID_ARGUMENT: %s (see --help)\n", error.what());
    std::exit(2);
  }
  for (std::string* path : paths) *path = FromUsersFolder(*path);
}

void ParseJobOrExit(CLI::App& app, int argc, char** argv, Flags& flags) {
  AddPath(app, "--logdir", flags.logdir, "The folder for checkpoints");
  AddCount(app, "--max-steps", flags.max_steps, "The global step to stop at");
  AddCount(app, "--save-every-steps", flags.save_every_steps, "Steps between checkpoints");
  AddCount(app, "--keep", flags.keep, "How many checkpoints stay; 0 keeps all");
  app.add_option("--seed", flags.seed,
                 "Decides the first weights, the order of the data and dropout");
  AddThreads(app, flags.threads);
  AddClothes(app, flags.data_dir, flags.export_dir);
  app.add_option("--kernels", flags.kernels, "Whose kernels run: auto, builtin or onednn");
  ParseOrExit(app, argc, argv, {&flags.logdir, &flags.export_dir, &flags.data_dir});
  if (flags.data_dir.empty()) flags.data_dir = BundledDataDir();
}

}  // namespace

Flags ParseFlagsOrExit(int argc, char** argv) {
  Flags flags;
  CLI::App app("Trains a convolutional network on Fashion-MNIST, and resumes if it was stopped.");
  ParseJobOrExit(app, argc, argv, flags);
  return flags;
}

ClusterFlags ParseClusterFlagsOrExit(int argc, char** argv) {
  ClusterFlags flags;
  CLI::App app("Trains on Fashion-MNIST with parameter servers, as the task that TF_CONFIG names.");
  AddPath(app, "--tls-authority", flags.tls_authority,
          "The certificate that has signed the tasks'");
  AddPath(app, "--tls-certificate", flags.tls_certificate, "This task's certificate");
  AddPath(app, "--tls-key", flags.tls_key, "Its private key");
  app.add_flag("--insecure", flags.insecure, "Listen beyond loopback without TLS");
  app.add_option("--peer-timeout", flags.peer_timeout, "Seconds after which a silent task is dead");
  ParseJobOrExit(app, argc, argv, flags);
  for (std::string* path : {&flags.tls_authority, &flags.tls_certificate, &flags.tls_key})
    *path = FromUsersFolder(*path);
  return flags;
}

TransformerFlags ParseTransformerFlagsOrExit(int argc, char** argv) {
  TransformerFlags flags;
  CLI::App app("Trains a small transformer on the characters of a text, and has it write more.");
  AddPath(app, "TEXT", flags.text_file, "A text file in UTF-8")->required();
  AddCount(app, "--steps", flags.steps, "How many batches to train on");
  AddCount(app, "--sample", flags.sample_length, "How many characters to write");
  app.add_option("--seed", flags.seed, "Decides the first weights, the batches and the sample");
  AddThreads(app, flags.threads);
  ParseOrExit(app, argc, argv, {&flags.text_file});
  return flags;
}

FineTuneFlags ParseFineTuneFlagsOrExit(int argc, char** argv) {
  FineTuneFlags flags;
  CLI::App app("Teaches a Fashion-MNIST classifier to recognize the clothes upside down.");
  AddPath(app, "MODEL", flags.model_dir, "A SavedModel from 28x28 images to 10 logits")->required();
  AddCount(app, "--steps", flags.steps, "How many batches to train on");
  AddThreads(app, flags.threads);
  AddClothes(app, flags.data_dir, flags.export_dir);
  ParseOrExit(app, argc, argv, {&flags.model_dir, &flags.export_dir, &flags.data_dir});
  if (flags.data_dir.empty()) flags.data_dir = BundledDataDir();
  return flags;
}

OnnxFlags ParseOnnxFlagsOrExit(int argc, char** argv) {
  OnnxFlags flags;
  CLI::App app("Teaches a pretrained image classifier the classes of a folder of photos.");
  app.option_defaults()->always_capture_default();
  AddPath(app, "MODEL", flags.model, "An ONNX file, from images to logits")->required();
  AddPath(app, "PHOTOS", flags.photos, "A folder with a subfolder of JPEGs or PNGs for each class")
      ->required();
  AddPath(app, "--export", flags.export_path, "The ONNX file to write");
  AddPath(app, "--log", flags.log, "A file for each step's loss and photos");
  app.add_option("--features", flags.features,
                 "The tensor that the new head reads; by default, the last layer's input");
  app.add_option("--trainable", flags.trainable, "Patterns of the weights to train");
  app.add_option("--size", flags.size, "The images' height and width, if the model leaves it open")
      ->check(CLI::Range(1, 4096));
  app.add_option("--mean", flags.mean, "Subtracted from red, green and blue, which go from 0 to 1")
      ->expected(3);
  app.add_option("--std", flags.deviation, "What they are then divided by")
      ->expected(3)
      ->check(CLI::PositiveNumber);
  app.add_option("--steps", flags.steps, "How many batches to train on")
      ->check(CLI::PositiveNumber);
  app.add_option("--batch-size", flags.batch_size, "Photos in a batch")->check(CLI::Range(1, 4096));
  app.add_option("--learning-rate", flags.learning_rate, "The new head's first learning rate")
      ->check(CLI::PositiveNumber);
  app.add_option("--backbone-learning-rate", flags.backbone_learning_rate,
                 "That of the model's own weights; 0 trains only the head")
      ->check(CLI::NonNegativeNumber);
  app.add_option("--seed", flags.seed, "Decides the order of the photos");
  AddThreads(app, flags.threads);
  ParseOrExit(app, argc, argv, {&flags.model, &flags.photos, &flags.export_path, &flags.log});
  // Otherwise it would show only after the training.
  std::error_code ignored;
  if (!fs::is_directory(fs::absolute(flags.export_path, ignored).parent_path(), ignored) ||
      fs::is_directory(flags.export_path, ignored)) {
    std::fprintf(stderr,
                 "error: INVALID_ARGUMENT: --export must be a file in an existing folder\n");
    std::exit(2);
  }
  return flags;
}

}  // namespace examples
