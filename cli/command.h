// What the user asked the `runnel` command to do.

#pragma once

#include <string>
#include <vector>

#include "cli/serve_command.h"
#include "cli/text_command.h"
#include "cli/trees_command.h"
#include "runnel/cc/session/server.h"
#include "runnel/core/base/status.h"
#include "runnel/core/framework/compiler_options.h"

namespace runnel::cli {

struct Command {
  // The one to call.
  Status (*action)(const Command&) = nullptr;
  std::string path;
  bool json = false;

  std::string signature;
  std::vector<std::string> tags;
  // Each is NAME=FILE.
  std::vector<std::string> inputs;
  // A folder with a folder of inputs for each request.
  std::string requests;
  std::vector<std::string> outputs;
  std::vector<std::string> targets;
  std::string out_folder;
  std::vector<std::string> readable_folders;
  int threads = 0;
  bool optimize = true;
  bool use_plugins = true;
  CompilerOptions compiler;

  double seconds = 3;
  bool profile = false;
  std::string trace = "runnel-trace.json";
  bool differentiable = false;
  bool reference = false;
  bool onnx = false;
  std::string tensor;
  bool nodes = false;

  std::string out_file;
  std::string activations = "auto";
  int weight_bits = 8;
  std::vector<std::string> excluded;
  double max_error = 0;

  TextCommand text;
  TreesCommand trees;
  ServeCommand serve;
  ServerOptions server;
};

// Exits with 0 after --help or --version, and with 2 after a wrong call.
Command ParseCommandOrExit(int argc, char** argv);

Status Run(const Command& command);
Status Bench(const Command& command);
Status ListOps(const Command& command);
Status Inspect(const Command& command);
Status Quantize(const Command& command);
Status Serve(const Command& command);

}  // namespace runnel::cli
