// `runnel quantize`.

#include "runnel/cc/onnx/quantizer/quantize.h"

#include <algorithm>

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "cli/json.h"
#include "cli/model_call.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/io/onnx/reader.h"
#include "runnel/core/io/saved_model/saved_model_reader.h"

namespace runnel::cli {
namespace {

using models::LayerReport;
using models::OutputError;
using models::QuantizeReport;
using Rows = std::vector<std::vector<std::string>>;

// In the order of LayerReport::Form.
constexpr const char* kForms[] = {"float", "static", "dynamic", "table"};

StatusOr<models::RequestSource> RequestsOf(const Command& command) {
  if (!command.requests.empty()) {
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<std::string> folders, ListRequests(command.requests));
    return models::RequestSource{folders, ReadRequest};
  }
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensors> given, ReadRequests(command));
  return models::RequestSource{{"of --input"},
                               [=](const std::string& /*name*/) { return given[0]; }};
}

StatusOr<LoadOptions> LoadOptionsOf(const Command& command, const models::RequestSource& requests) {
  LoadOptions options = {
      .signatures = {command.signature.empty() ? kDefaultSignature : command.signature},
      .tags = command.tags,
      .outputs = command.outputs,
      .session = SessionOptionsOf(command)};
  // As for `run`, what is fed and fetched chooses the part of a GraphDef or of an ONNX model.
  if (PathExists(command.path) && !IsFolder(command.path) && !IsSavedModel(command.path) &&
      (!command.outputs.empty() || !onnx::IsOnnxFile(command.path))) {
    RUNNEL_ASSIGN_OR_RETURN(const Tensors first, requests.read(requests.names[0]));
    for (const auto& [name, given] : first) options.inputs.push_back(name);
  }
  return options;
}

// Makes each input of the type that the model takes.
Status ConvertRequests(const std::string& path, const LoadOptions& options,
                       models::RequestSource& requests) {
  RUNNEL_ASSIGN_OR_RETURN(const models::Model model, models::Model::Load(path, options));
  requests.read = [read = requests.read, known = model.signatures().begin()->second.inputs](
                      const std::string& request) -> StatusOr<Tensors> {
    RUNNEL_ASSIGN_OR_RETURN(Tensors inputs, read(request));
    for (auto& [name, value] : inputs) {
      if (!known.contains(name)) continue;
      RUNNEL_ASSIGN_OR_RETURN(value, ConvertInput(name, value, known.at(name)));
    }
    return inputs;
  };
  return OkStatus();
}

// The largest error first.
std::vector<LayerReport> WorstLayersOf(const QuantizeReport& report) {
  constexpr size_t kMostShown = 5;
  std::vector<LayerReport> layers = report.layers;
  std::erase_if(layers,
                [](const LayerReport& layer) { return !layer.reason.empty() || !layer.error; });
  std::ranges::stable_sort(layers, std::greater(), &LayerReport::error);
  layers.resize(std::min(layers.size(), kMostShown));
  return layers;
}

Json JsonOf(const QuantizeReport& report) {
  const auto number = [](std::optional<double> value) { return value ? Json(*value) : Json(); };
  Json outputs = Json::object(), layers = Json::array(), worst = Json::array();
  for (const OutputError& output : report.outputs) {
    outputs[output.name] = {{"relative_rms", number(output.relative_rms)},
                            {"largest", number(output.largest)},
                            {"agreement", number(output.agreement)},
                            {"changed_shapes", output.changed_shapes}};
  }
  int64_t left = 0;
  for (const LayerReport& layer : report.layers) {
    left += !layer.reason.empty();
    layers.push_back({{"name", layer.name},
                      {"op", layer.op},
                      {"weights", layer.weights},
                      {"form", kForms[static_cast<int>(layer.form)]},
                      {"reason", layer.reason},
                      {"error", number(layer.error)}});
  }
  for (const LayerReport& layer : WorstLayersOf(report)) worst.push_back(layer.name);
  return {{"error", report.error},
          {"outputs", outputs},
          {"calibration_requests", report.calibration_requests},
          {"held_out_requests", report.held_out_requests},
          {"bytes_before", report.bytes_before},
          {"bytes_after", report.bytes_after},
          {"layers_quantized", std::ssize(report.layers) - left},
          {"layers_left", left},
          {"worst_layers", worst},
          {"layers", layers}};
}

std::string SizeText(int64_t bytes) {
  const auto size = static_cast<double>(bytes);
  return size < 1e6 ? absl::StrFormat("%.1f kB", size / 1e3)
                    : absl::StrFormat("%.1f MB", size / 1e6);
}

std::string Counted(int64_t count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

void PrintSummary(const std::string& out, const QuantizeReport& report) {
  std::vector<std::string> forms;
  for (int form = 0; form < std::ssize(kForms); ++form) {
    const int64_t count =
        std::ranges::count(report.layers, static_cast<LayerReport::Form>(form), &LayerReport::form);
    if (count > 0) forms.push_back(absl::StrCat(count, " ", kForms[form]));
  }
  std::ranges::reverse(forms);
  PrintTable(out,
             {{"size", SizeText(report.bytes_after) + ", from " + SizeText(report.bytes_before)},
              {"layers", absl::StrJoin(forms, ", ")},
              {"calibrated on", Counted(report.calibration_requests, "request")}});
}

void PrintErrors(const QuantizeReport& report) {
  const auto number = [](std::optional<double> value) {
    return value ? absl::StrFormat("%.3g", *value) : "-";
  };
  Rows rows = {{"output", "relative RMS", "largest", "agreement"}};
  for (const OutputError& output : report.outputs) {
    rows.push_back({output.name, number(output.relative_rms), number(output.largest),
                    output.agreement ? absl::StrFormat("%.1f%%", 100 * *output.agreement) : "-"});
    if (output.changed_shapes > 0)
      rows.back().back() += ", and another shape in " + Counted(output.changed_shapes, "request");
  }
  PrintTable(report.held_out_requests > 0
                 ? "Errors on " + Counted(report.held_out_requests, "held-out request")
                 : "Errors on the calibration's own requests, which are too few to hold one out",
             rows);
  rows.clear();
  for (const LayerReport& layer : WorstLayersOf(report))
    rows.push_back({layer.name, layer.op, number(layer.error)});
  PrintTable("Layers with the largest errors of their own", rows);
  rows.clear();
  for (const LayerReport& layer : report.layers) {
    if (!layer.reason.empty()) rows.push_back({layer.name, layer.op, layer.reason});
  }
  PrintTable("Left in float", rows);
}

}  // namespace

Status Quantize(const Command& command) {
  using enum models::Activations;
  RUNNEL_ASSIGN_OR_RETURN(models::RequestSource requests, RequestsOf(command));
  RUNNEL_ASSIGN_OR_RETURN(const LoadOptions load, LoadOptionsOf(command, requests));
  RUNNEL_RETURN_IF_ERROR(ConvertRequests(command.path, load, requests));
  const models::QuantizeOptions options = {.activations = command.activations == "static" ? kStatic
                                                          : command.activations == "dynamic"
                                                              ? kDynamic
                                                              : kAuto,
                                           .weight_bits = command.weight_bits,
                                           .exclude = command.excluded,
                                           .max_error = command.max_error,
                                           .load = load};
  RUNNEL_ASSIGN_OR_RETURN(const QuantizeReport report,
                          models::Quantize(command.path, requests, command.out_file, options));
  if (command.json) {
    PrintJson(JsonOf(report));
  } else {
    PrintSummary(command.out_file, report);
    PrintErrors(report);
  }
  return OkStatus();
}

}  // namespace runnel::cli
