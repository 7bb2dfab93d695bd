// Makes an int8 ONNX model from a float model and sample requests. It is in //:quantizer.
//
//   RUNNEL_ASSIGN_OR_RETURN(const auto report, models::Quantize("a.onnx", photos, "int8.onnx"));
//   const double error = report.error;

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runnel/cc/models/model.h"

namespace runnel::models {

// A model's inputs, by name.
using Request = std::map<std::string, Tensor>;

// Requests that need not fit in memory together.
struct RequestSource {
  std::vector<std::string> names = {};
  // It is called several times for each name, and must give the same each time.
  std::function<StatusOr<Request>(const std::string& name)> read = {};
};

// Where the range of a layer's input comes from.
enum class Activations : int {
  // Static for convolutions, and dynamic for matmuls.
  kAuto,
  // From the sample requests, so that bytes can pass from layer to layer.
  kStatic,
  // From each run's own values.
  kDynamic,
};

struct QuantizeOptions {
  Activations activations = Activations::kAuto;
  // 7 is less accurate, and faster on x86 without VNNI.
  int weight_bits = 8;
  // The nodes to leave in float. A pattern, such as "*classifier*", matches a node's name, its op
  // or a weight that it reads. One that matches nothing is an error.
  std::vector<std::string> exclude = {};
  // Unless it is 0, the most sensitive layers stay in float until the report's error is no larger.
  double max_error = 0;
  // Chooses one signature or a part of the model, and the session that it is measured in.
  LoadOptions load = {};
};

// How one output of the new model differs from the float model's.
struct OutputError {
  std::string name;
  // For floating-point outputs. The first is the norm of the difference over that of the output.
  std::optional<double> relative_rms = {};
  std::optional<double> largest = {};
  // For scores, the share of rows whose largest is the same. For integers and strings, the share of
  // elements that are equal.
  std::optional<double> agreement = {};
  // The requests for which its shape differs. They count in none of the above.
  int64_t changed_shapes = 0;
};

struct LayerReport {
  enum class Form : int { kFloat, kStatic, kDynamic, kTable };

  std::string name;
  std::string op;
  int64_t weights = 0;
  Form form = Form::kFloat;
  // Why it stays in float.
  std::string reason = {};
  // The relative RMS error of its own result in int8, given the float model's input.
  std::optional<double> error = {};
};

struct QuantizeReport {
  int64_t calibration_requests = 0;
  // The outputs were compared on these, or on those of the calibration if there are none.
  int64_t held_out_requests = 0;
  // The largest among the outputs of: the relative RMS error, the share of integers and strings
  // that differ, and the share of requests whose shape differs.
  double error = 0;
  std::vector<OutputError> outputs = {};
  // The nodes that have a matrix, a filter or a table, in order.
  std::vector<LayerReport> layers = {};
  // On disk, with external data.
  int64_t bytes_before = 0;
  int64_t bytes_after = 0;
};

// Reads an ONNX file, or a SavedModel or a GraphDef that ExportOnnx can write, and writes `out`,
// whole or not at all. It replaces only an ONNX file, and none that the model is read from. Of four
// or more requests, every fourth is held out from the calibration.
StatusOr<QuantizeReport> Quantize(const std::string& path, const RequestSource& requests,
                                  const std::string& out, const QuantizeOptions& options = {});
StatusOr<QuantizeReport> Quantize(const std::string& path, std::span<const Request> requests,
                                  const std::string& out, const QuantizeOptions& options = {});

}  // namespace runnel::models
