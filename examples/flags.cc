#include "examples/flags.h"

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>

#include <CLI/CLI.hpp>

#include "tools/cpp/runfiles/runfiles.h"

namespace examples {
namespace {

namespace fs = std::filesystem;

// Bazel puts the data set among the program's runfiles.
std::string BundledDataDir() {
  using bazel::tools::cpp::runfiles::Runfiles;
  std::error_code ignored;
  const std::unique_ptr<Runfiles> runfiles(
      Runfiles::Create(fs::read_symlink("/proc/self/exe", ignored)));
  if (runfiles == nullptr) return "";
  return fs::path(runfiles->Rlocation("runnel_fashion_mnist/train-images-idx3-ubyte.gz"))
      .parent_path();
}

// `bazel run` starts a program in another folder than the user's.
std::string FromUsersFolder(const std::string& path) {
  const char* folder = std::getenv("BUILD_WORKING_DIRECTORY");
  return folder == nullptr || path.empty() ? path : (fs::path(folder) / path).string();
}

}  // namespace

Flags ParseFlagsOrExit(int argc, char** argv) {
  Flags flags;
  CLI::App app("Trains a convolutional network on Fashion-MNIST, and resumes if it was stopped.");
  const CLI::Range count(int64_t{0}, int64_t{1} << 48, "COUNT");
  app.option_defaults()->always_capture_default();
  app.add_option("--logdir", flags.logdir, "The folder for checkpoints")->type_name("DIR");
  app.add_option("--max-steps", flags.max_steps, "The global step to stop at")->check(count);
  app.add_option("--save-every-steps", flags.save_every_steps, "Steps between checkpoints")
      ->check(count);
  app.add_option("--keep", flags.keep, "How many checkpoints stay; 0 keeps all")->check(count);
  app.add_option("--seed", flags.seed,
                 "Decides the first weights, the order of the data and dropout");
  app.add_option("--threads", flags.threads, "The most threads to use; 0 uses every CPU")
      ->check(CLI::Range(0, 1024));
  app.add_option("--export", flags.export_dir, "A folder for the trained network, as a SavedModel")
      ->type_name("DIR");
  app.add_option("--data-dir", flags.data_dir, "A folder with the four IDX files, gzipped or not")
      ->type_name("DIR");
  app.add_flag_callback(
      "--no-plugins", [&] { flags.use_plugins = false; }, "Use the portable kernels, not oneDNN");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    std::exit(app.exit(help));
  } catch (const CLI::ParseError& error) {
    std::fprintf(stderr, "error: INVALID_ARGUMENT: %s (see --help)\n", error.what());
    std::exit(2);
  }
  flags.logdir = FromUsersFolder(flags.logdir);
  flags.export_dir = FromUsersFolder(flags.export_dir);
  flags.data_dir = flags.data_dir.empty() ? BundledDataDir() : FromUsersFolder(flags.data_dir);
  return flags;
}

}  // namespace examples
