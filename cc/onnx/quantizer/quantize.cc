#include "runnel/cc/onnx/quantizer/quantize.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_join.h>

#include "runnel/cc/onnx/node.h"
#include "runnel/cc/onnx/quantizer/calibration.h"
#include "runnel/cc/onnx/quantizer/comparison.h"
#include "runnel/cc/onnx/quantizer/emitter.h"
#include "runnel/cc/onnx/quantizer/layers.h"
#include "runnel/cc/onnx/quantizer/model_files.h"
#include "runnel/cc/onnx/quantizer/rewrites.h"
#include "runnel/cc/onnx/quantizer/runner.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/io/onnx/dependencies.h"
#include "runnel/core/io/onnx/reader.h"
#include "runnel/core/io/onnx/writer.h"

namespace runnel::onnx::quantizer {
namespace {

using models::LayerReport;
using models::QuantizeOptions;
using models::QuantizeReport;
using models::RequestSource;
using LayerErrors = std::map<const Layer*, double>;

constexpr size_t kHeldOutEvery = 4;
// What is measured for each layer takes only so many of the calibration's requests.
constexpr size_t kMostProbes = 3;
// A layer with a larger error of its own stays in float. The usual is 0.01 to 0.03.
constexpr double kMostLayerError = 0.1;

class Quantizer {
 public:
  Quantizer(const StoredModel& original, const RequestSource& requests,
            const QuantizeOptions& options)
      : original_(original), requests_(requests), options_(options) {
    for (size_t i = 0; i < requests.names.size(); ++i)
      ((i + 1) % kHeldOutEvery == 0 ? held_out_ : calibration_).push_back(requests.names[i]);
    const size_t probes = std::min(calibration_.size(), kMostProbes);
    for (size_t i = 0; i < probes; ++i)
      probes_.push_back(calibration_[i * calibration_.size() / probes]);
  }

  StoredModel Run(QuantizeReport& report) {
    RequireInt8Layers();
    Calibrate(network_, {calibration_, requests_.read}, options_.load.session);
    layer_errors_ = MeasureLayers(RequireInt8Layers());
    for (Layer& layer : network_.layers) {
      if (layer_errors_.contains(&layer) && layer_errors_.at(&layer) > kMostLayerError)
        layer.reason = "its own error is too large";
    }
    const Runner reference(original_, outputs_, options_.load.session);
    Comparison comparison = Compare(reference, RequireInt8Layers());
    if (options_.max_error > 0 && comparison.Worst() > options_.max_error)
      comparison = LeaveSensitiveLayers(reference);

    report.calibration_requests = std::ssize(calibration_);
    report.held_out_requests = std::ssize(held_out_);
    report.error = comparison.Worst();
    report.outputs = comparison.Errors();
    for (const Layer& layer : network_.layers) report.layers.push_back(ReportOn(layer));
    return Int8Model(network_, Int8LayersOf(network_));
  }

 private:
  std::vector<Layer*> RequireInt8Layers() {
    std::vector<Layer*> layers = Int8LayersOf(network_);
    if (!layers.empty()) return layers;
    std::map<std::string, int> reasons;
    for (const Layer& layer : network_.layers) ++reasons[layer.reason];
    const auto counted = [](std::string* out, const auto& entry) {
      absl::StrAppend(out, entry.first, " (", entry.second,
                      entry.second == 1 ? " layer)" : " layers)");
    };
    throw StatusError(FailedPrecondition(
        "there is nothing to quantize: ",
        reasons.empty() ? "the model has no convolution, matmul or table with constant weights"
                        : absl::StrJoin(reasons, "; ", counted)));
  }

  // Each layer's own error, if it had a result that was not zero. It is the median over the probes,
  // one of which may be an outlier.
  LayerErrors MeasureLayers(std::span<Layer* const> layers) const {
    const StoredModel twins = ModelWithTwins(network_, layers);
    const Runner runner(twins, NamesOf(twins.graph.outputs), options_.load.session);
    std::map<const Layer*, std::vector<double>> errors;
    for (const std::string& request : probes_) {
      const std::vector<Tensor> sums = runner.Run(requests_, request);
      for (size_t i = 0; i < layers.size(); ++i) {
        const double ratio = *sums[2 * i].scalar<float>() / *sums[2 * i + 1].scalar<float>();
        if (std::isfinite(ratio)) errors[layers[i]].push_back(std::sqrt(ratio));
      }
    }
    LayerErrors medians;
    for (auto& [layer, each] : errors) {
      std::ranges::sort(each);
      medians[layer] = each[(each.size() - 1) / 2];
    }
    return medians;
  }

  Comparison Compare(const Runner& reference, std::span<Layer* const> layers) const {
    const Runner runner(Int8Model(network_, layers), outputs_, options_.load.session);
    Comparison comparison(network_.model.graph);
    for (const std::string& request : held_out_.empty() ? calibration_ : held_out_)
      comparison.Add(request, reference.Run(requests_, request), runner.Run(requests_, request));
    return comparison;
  }

  // By the error at the outputs when a layer alone is in int8, the least first.
  std::vector<Layer*> RankBySensitivity(const Runner& reference) {
    std::vector<std::vector<Tensor>> expected;
    expected.reserve(probes_.size());
    for (const std::string& request : probes_)
      expected.push_back(reference.Run(requests_, request));
    std::vector<Layer*> layers = Int8LayersOf(network_);
    std::map<const Layer*, std::pair<double, double>> errors;
    for (Layer* layer : layers) {
      const Runner runner(Int8Model(network_, {&layer, 1}), outputs_, options_.load.session);
      Comparison comparison(network_.model.graph);
      for (size_t i = 0; i < probes_.size(); ++i)
        comparison.Add(probes_[i], expected[i], runner.Run(requests_, probes_[i]));
      // Labels seldom change for one layer, so its own error breaks the ties.
      errors[layer] = {comparison.Worst(),
                       layer_errors_.contains(layer) ? layer_errors_[layer] : 0};
    }
    std::ranges::stable_sort(layers, {}, [&](const Layer* layer) { return errors.at(layer); });
    return layers;
  }

  // Bisects for the most layers whose error is within the limit.
  Comparison LeaveSensitiveLayers(const Runner& reference) {
    const std::vector<Layer*> ranked = RankBySensitivity(reference);
    std::optional<Comparison> best;
    size_t enough = 0;
    for (size_t too_many = ranked.size(); too_many - enough > 1;) {
      const size_t count = (enough + too_many) / 2;
      Comparison comparison = Compare(reference, std::span(ranked).first(count));
      if (comparison.Worst() <= options_.max_error) {
        enough = count;
        best = std::move(comparison);
      } else {
        too_many = count;
      }
    }
    if (!best) {
      throw StatusError(FailedPrecondition("nothing can be quantized within an error of ",
                                           options_.max_error,
                                           ": the least sensitive layer alone gives ",
                                           Compare(reference, std::span(ranked).first(1)).Worst()));
    }
    for (Layer* layer : std::span(ranked).subspan(enough))
      layer->reason = "too sensitive for the error limit";
    return *best;
  }

  LayerReport ReportOn(const Layer& layer) const {
    using enum LayerReport::Form;
    const StoredNode& node = network_.model.graph.nodes[layer.node];
    LayerReport report = {
        .name = node.name,
        .op = QualifiedName(node.domain, node.op),
        .weights = layer.weights.name.empty() ? 0 : layer.weights.shape.num_elements(),
        .reason = layer.reason};
    if (layer.reason.empty())
      report.form = layer.kind == Layer::Kind::kTable ? kTable
                    : layer.is_static                 ? kStatic
                                                      : kDynamic;
    if (layer_errors_.contains(&layer)) report.error = layer_errors_.at(&layer);
    return report;
  }

  const StoredModel& original_;
  const RequestSource& requests_;
  const QuantizeOptions& options_;
  const Names outputs_ = NamesOf(original_.graph.outputs);
  Network network_ = NetworkOf(original_, options_);
  Names calibration_;
  Names held_out_;
  Names probes_;
  LayerErrors layer_errors_;
};

StatusOr<QuantizeReport> QuantizeFile(const std::string& path, const RequestSource& requests,
                                      const std::string& out, const QuantizeOptions& options) {
  if (requests.names.empty() || !requests.read)
    return InvalidArgument("there is no request to calibrate and measure the model on");
  if (!(options.max_error >= 0))
    return InvalidArgument("the error limit must be a positive number, not ", options.max_error);
  if (options.weight_bits != 7 && options.weight_bits != 8)
    return InvalidArgument("weights have 7 or 8 bits, not ", options.weight_bits);
  StoredModel original = ReadFloatModel(path, options.load);
  CheckDestination(out, path, original);
  FreezeWeights(original);
  QuantizeReport report = {.bytes_before = BytesOnDisk(path, original.data_files)};
  RUNNEL_RETURN_IF_ERROR(WriteModel(out, Quantizer(original, requests, options).Run(report)));
  if (BytesOnDisk(out, {}) > 0) {
    const StatusOr<StoredModel> written = ReadModel(out);
    report.bytes_after = BytesOnDisk(out, written.ok() ? written->data_files : Names());
  }
  return report;
}

}  // namespace
}  // namespace runnel::onnx::quantizer

namespace runnel::models {

StatusOr<QuantizeReport> Quantize(const std::string& path, const RequestSource& requests,
                                  const std::string& out, const QuantizeOptions& options) {
  return CatchExceptions(
      [&] { return onnx::quantizer::QuantizeFile(path, requests, out, options); });
}

StatusOr<QuantizeReport> Quantize(const std::string& path, std::span<const Request> requests,
                                  const std::string& out, const QuantizeOptions& options) {
  RequestSource source = {.read = [&](const std::string& name) -> StatusOr<Request> {
    return requests[std::stoul(name)];
  }};
  for (size_t i = 0; i < requests.size(); ++i) source.names.push_back(std::to_string(i));
  return Quantize(path, source, out, options);
}

}  // namespace runnel::models
