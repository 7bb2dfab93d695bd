#include "cli/command.h"

#include <cstdlib>
#include <filesystem>
#include <set>

#include "cli/flags.h"
#include "cli/output.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/base/version.h"
#include "runnel/core/io/file_formats.h"
#include "runnel/core/io/onnx/reader.h"
#include "runnel/core/io/saved_model/saved_model_reader.h"

namespace runnel::cli {
namespace {

constexpr const char* kExamples = R"(Examples:
  runnel inspect my_model
  runnel run my_model --input images=images.npy --out results
  runnel run resnet.onnx --input pixel_values=photo.npy
  runnel run frozen.pb --input x=x.npy --output logits:0
  runnel bench my_model --input images=images.npy --threads 1
  runnel serve --model resnet=resnet.onnx
  runnel quantize resnet.onnx --requests photos --out resnet-int8.onnx
  runnel embed all-MiniLM-L6-v2 --texts texts.json --out vectors.npy
  runnel trees train --data rows.csv --label price --objective regression --model prices)";

void AddTags(CLI::App& app, Command& command) {
  AddRepeated(app, "--tags", command.tags, "TAG,...",
              "Which of a SavedModel's graphs, if it has several")
      ->delimiter(',');
}

// Those that choose a model, and its inputs and outputs.
void AddModel(CLI::App& app, Command& command) {
  const CLI::Validator named_file(
      [](const std::string& text) {
        const size_t at = text.find('=');
        return at == std::string::npos || at == 0 || at + 1 == text.size()
                   ? "'" + text + "' is not NAME=FILE.npy"
                   : "";
      },
      "");
  app.add_option("MODEL", command.path,
                 "An ONNX file, a SavedModel's folder, or a GraphDef as .pb or .pbtxt")
      ->type_name("")
      ->required();
  app.add_option("--signature", command.signature,
                 "The SavedModel's signature; serving_default if not given")
      ->type_name("KEY");
  AddRepeated(app, "--input", command.inputs, "NAME=FILE.npy",
              "Feeds a model's input, an ONNX model's tensor, or a GraphDef's node or node:index")
      ->check(named_file);
  AddRepeated(
      app, "--output", command.outputs, "NAME",
      "Fetches an output, or any tensor of an ONNX model or a GraphDef; with none, all outputs");
  AddTags(app, command);
  AddRepeated(app, "--allow-read", command.readable_folders, "DIR",
              "Lets the graph read files in DIR, besides those in its own folder");
  AddThreads(app, command.threads);
}

void AddModelOptions(CLI::App& app, Command& command) {
  AddModel(app, command);
  AddRepeated(app, "--target", command.targets, "NODE", "Runs a node for its effects");
  app.add_option("--out", command.out_folder, "Writes each output to DIR/NAME.npy")
      ->type_name("DIR");
  app.add_flag_callback(
      "--no-optimize", [&] { command.optimize = false; },
      "Runs the graph op by op, with nothing worked out in advance");
  app.add_flag_callback(
      "--no-plugins", [&] { command.use_plugins = false; },
      "Uses the portable kernels, not oneDNN");
  app.add_option("--kernels", command.compiler.kernels,
                 "Whose kernels run: those of the least cost, Runnel's own, or a plugin's")
      ->type_name("auto|builtin|onednn|PLUGIN");
  app.add_option_function<std::string>(
         "--precision",
         [&](const std::string& name) {
           command.compiler.precision = name == "bf16"     ? Precision::kBf16
                                        : name == "bf16x3" ? Precision::kBf16x3
                                                           : Precision::kF32;
         },
         "Of matmuls and convolutions. One that would not be faster on this CPU runs as f32")
      ->type_name("f32|bf16x3|bf16")
      ->check(CLI::IsMember({"f32", "bf16x3", "bf16"}).description(""));
  app.add_flag("--emulate-precision", command.compiler.emulate_precision,
               "Gives the results of that precision on any CPU, slowly");
  std::vector<std::string> names;
  for (const Pass& pass : passes::AllPasses()) names.emplace_back(pass.name);
  AddRepeated(app, "--disable-pass", command.compiler.disabled_passes, "NAME,...",
              "Leaves out a pass of the compiler")
      ->delimiter(',')
      ->check(CLI::IsMember(names).description(""));
  app.add_option("--dump", command.compiler.dump_folder,
                 "Writes the graph after each pass, as text and for Graphviz")
      ->type_name("DIR");
}

void AddQuantizeCommand(CLI::App& parent, Command& command) {
  CLI::App& app = AddAction(parent, command, "quantize", Quantize,
                            "Makes an int8 ONNX model from a float one, and reports its error");
  AddModel(app, command);
  app.add_option("--requests", command.requests,
                 "The samples: each folder of DIR has a NAME.npy for each input")
      ->type_name("DIR")
      ->excludes("--input");
  app.add_option("--out", command.out_file, "The new model")->type_name("FILE.onnx")->required();
  app.add_option("--activations", command.activations,
                 "Ranges from the samples, or from each run; auto is static for convolutions only")
      ->type_name("auto|static|dynamic")
      ->check(CLI::IsMember({"auto", "static", "dynamic"}).description(""));
  app.add_option("--weight-bits", command.weight_bits,
                 "8 if not given; 7 is less accurate, and faster on x86 without VNNI")
      ->type_name("7|8")
      ->check(CLI::Range(7, 8).description(""));
  AddRepeated(app, "--exclude", command.excluded, "PATTERN",
              "Leaves in float the nodes whose name, op or weight matches, as '*head*'");
  app.add_option(
         "--max-error", command.max_error,
         "Leaves the most sensitive layers in float, until the relative RMS error is within E")
      ->type_name("E")
      ->check([](const std::string& text) {
        return std::strtod(text.c_str(), nullptr) > 0 ? "" : "it must be a positive number";
      });
  AddJson(app, command);
}

// What only the options together show to be wrong. Empty if nothing is.
std::string Conflict(const Command& command) {
  std::set<std::string> names;
  for (const std::string& input : command.inputs) {
    const std::string name = input.substr(0, input.find('='));
    if (!names.insert(name).second) return "--input gives '" + name + "' twice";
  }
  // For a file of another format, loading it says what matters more.
  const Status unknown = {StatusCode::kUnknown, ""};
  const bool is_graph = (command.action == Run || command.action == Bench) &&
                        CLI::ExistingFile(std::string(command.path)).empty() &&
                        !IsSavedModel(command.path) && !onnx::IsOnnxFile(command.path) &&
                        NameFormatOfFile(unknown, command.path, "").code() == unknown.code();
  if (is_graph && !command.signature.empty())
    return "--signature is for SavedModels, and " + command.path + " is a file";
  if (is_graph && command.outputs.empty() && command.targets.empty()) {
    return "a GraphDef needs an --output or a --target; `runnel inspect` shows its names";
  }
  if (command.action == Quantize && command.requests.empty() && command.inputs.empty())
    return "quantize needs samples, from --requests or --input";
  if (command.action == Generate && !command.text.prompt && (!command.text.chat || command.json))
    return "generate needs a --prompt, unless it is a --chat without --json";
  const TreesCommand& trees = command.trees;
  if (trees.options.patience > 0 && trees.validation.empty() && trees.validation_share == 0)
    return "--patience needs --validation or --validation-share";
  if (std::error_code ignored; std::filesystem::equivalent(trees.out, trees.data, ignored))
    return "--out would overwrite the data";
  if (std::error_code ignored;
      std::filesystem::equivalent(command.out_file, command.text.texts_file, ignored))
    return "--out would overwrite the texts";
  return command.seconds >= 0 ? "" : "--seconds must not be negative";
}

[[noreturn]] void ExitAsMisused(const std::string& mistake) {
  PrintError({StatusCode::kInvalidArgument, mistake + " (see --help)"});
  std::exit(2);
}

}  // namespace

Command ParseCommandOrExit(int argc, char** argv) {
  Command command;
  CLI::App app(
      "Runs, times, quantizes and describes ONNX's and TensorFlow's models, runs Hugging Face's "
      "text models, trains boosted trees, and serves variables to a cluster.",
      "runnel");
  app.set_version_flag("--version", std::string("runnel ") + internal::kVersion);
  app.require_subcommand(0, 1);

  AddModelOptions(
      AddAction(app, command, "run", Run, "Runs a model once, and prints or writes its outputs"),
      command);

  CLI::App& bench = AddAction(app, command, "bench", Bench,
                              "Times loading a model, its first run and its later ones");
  AddModelOptions(bench, command);
  bench
      .add_option(
          "--requests", command.requests,
          "Makes a run one pass over the folders of DIR, each with a NAME.npy for each input")
      ->type_name("DIR")
      ->excludes("--input");
  bench.add_option("--seconds", command.seconds, "How long to go on running it")
      ->type_name("S")
      ->capture_default_str();
  CLI::Option* profile = bench.add_flag(
      "--profile", command.profile, "Shows the time of each step and each op, and writes a trace");
  bench
      .add_option("--trace", command.trace,
                  "Where --profile writes its trace, which Chrome and Perfetto show")
      ->type_name("FILE")
      ->capture_default_str()
      ->needs(profile);
  AddJson(bench, command);

  CLI::App& inspect = AddAction(app, command, "inspect", Inspect,
                                "Describes a model or a checkpoint, and draws a job's curves");
  inspect
      .add_option("PATH", command.path, "A model, a checkpoint's prefix, a logdir or an event file")
      ->type_name("")
      ->required();
  CLI::Option* tensor =
      inspect
          .add_option("--tensor", command.tensor,
                      "Shows only this entry of a checkpoint, or weight of an ONNX model")
          ->type_name("NAME");
  inspect.add_option("--out", command.out_folder, "Writes that entry to DIR/NAME.npy")
      ->type_name("DIR")
      ->needs(tensor);
  inspect.add_flag("--nodes", command.nodes, "Also lists an ONNX model's nodes and inner tensors")
      ->excludes(tensor);
  AddTags(inspect, command);
  inspect.add_flag("--json", command.json, "Prints one JSON value")->excludes(tensor);

  CLI::App& ops = AddAction(app, command, "ops", ListOps, "Lists the ops that Runnel runs");
  ops.add_flag("--differentiable", command.differentiable, "Only those that have a gradient");
  ops.add_flag("--onnx", command.onnx, "The ONNX ops that it imports, in place of its own")
      ->excludes("--differentiable");
  AddJson(ops, command);
  ops.add_flag("--reference", command.reference, "Prints their documentation, in Markdown")
      ->excludes("--json");

  AddQuantizeCommand(app, command);
  AddTextCommands(app, command);
  AddFinetuneCommand(app, command);
  AddTreesCommands(app, command);
  AddServeCommand(app, command);
  AddServerCommand(app, command);

  app.footer(kExamples);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    std::exit(app.exit(help));
  } catch (const CLI::ParseError& error) {
    ExitAsMisused(error.what());
  }
  if (command.action == nullptr)
    ExitAsMisused("a subcommand is needed, such as run, inspect, embed or trees");
  if (const std::string mistake = Conflict(command); !mistake.empty()) ExitAsMisused(mistake);
  return command;
}

}  // namespace runnel::cli
