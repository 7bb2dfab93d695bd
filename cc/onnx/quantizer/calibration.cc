#include "runnel/cc/onnx/quantizer/calibration.h"

#include <cmath>

#include "runnel/cc/onnx/quantizer/emitter.h"
#include "runnel/cc/onnx/quantizer/layers.h"
#include "runnel/cc/onnx/quantizer/placement.h"
#include "runnel/cc/onnx/quantizer/runner.h"
#include "runnel/cc/onnx/quantizer/smoothing.h"
#include "runnel/cc/onnx/quantizer/weights.h"
#include "runnel/core/base/errors.h"

namespace runnel::onnx::quantizer {
namespace {

using Kind = Layer::Kind;

class Calibrator {
 public:
  Calibrator(Network& network, const models::RequestSource& requests, const SessionOptions& options)
      : network_(network), requests_(requests), options_(options), threads_(options.threads) {}

  void Run() {
    MeasureChannels();
    Smooth(network_, threads_);
    MeasureRanges();
    const std::vector<Layer*> layers = Int8LayersOf(network_);
    threads_.Run(static_cast<int>(layers.size()), [&](int i) {
      Layer& layer = *layers[i];
      layer.rounded =
          RoundWeights(layer, layer.is_static ? network_.ranges.at(layer.source()).scale : 1);
    });
  }

 private:
  // Shows `visit` each value of each request, with the exponent of its peak, unless it is as good
  // as zero.
  void Observe(const StoredModel& model, const Names& values,
               FunctionRef<void(int index, const Tensor& value, int exponent)> visit) {
    if (values.empty()) return;
    const Runner runner(model, values, options_);
    for (const std::string& request : requests_.names) {
      const std::vector<Tensor> tensors = runner.Run(requests_, request);
      std::vector<float> peaks(values.size());
      threads_.Run(static_cast<int>(values.size()), [&](int i) {
        peaks[i] = PeakOf(*tensors[i].values<float>());
        if (std::isfinite(peaks[i]) && peaks[i] >= 255 * kLeastScale)
          visit(i, tensors[i], std::ilogb(peaks[i]));
      });
      for (size_t i = 0; i < values.size(); ++i) {
        if (std::isfinite(peaks[i])) continue;
        throw StatusError(InvalidArgument("request ", request, ": the float model's value '",
                                          values[i], "' has ",
                                          std::isnan(peaks[i]) ? "a NaN" : "an infinity"));
      }
    }
  }

  void MeasureChannels() {
    // By the input, and whether its channels come first.
    std::map<std::pair<std::string, bool>, size_t> places;
    std::vector<std::vector<Layer*>> readers;
    Names inputs;
    for (Layer* layer : Int8LayersOf(network_)) {
      if (layer->kind == Kind::kTable) continue;
      const auto [place, is_new] =
          places.try_emplace({layer->input, layer->kind == Kind::kConv}, inputs.size());
      if (is_new) inputs.push_back(layer->input);
      readers.resize(inputs.size());
      readers[place->second].push_back(layer);
    }
    std::vector<WithoutOutliers<ChannelStatistics>> statistics(inputs.size());
    Observe(network_.model, inputs, [&](int i, const Tensor& value, int exponent) {
      const Shape& shape = value.shape();
      const bool is_first = readers[i][0]->kind == Kind::kConv;
      const int64_t channels = shape.dim(is_first ? 1 : -1);
      const int64_t inner = is_first ? shape.num_elements() / (shape.dim(0) * channels) : 1;
      statistics[i].For(exponent).Add(*value.values<float>(), channels, inner);
    });
    for (size_t i = 0; i < inputs.size(); ++i) {
      for (Layer* layer : readers[i]) {
        layer->statistics = statistics[i].Total();
        if (layer->statistics.requests == 0) layer->reason = "its input was always zero";
      }
    }
  }

  void MeasureRanges() {
    const std::vector<Layer*> layers = Int8LayersOf(network_);
    const GraphIndex index(network_.model.graph);
    const Placement placement(network_, index, layers);
    std::set<std::string> sources;
    for (const std::string& value : placement.bytes())
      sources.insert(placement.RangeSourceOf(value));
    const Names measured(sources.begin(), sources.end());
    std::vector<WithoutOutliers<Histogram>> histograms(measured.size());
    Observe(ModelWithSources(network_, layers), measured,
            [&](int i, const Tensor& value, int exponent) {
              histograms[i].For(exponent).Add(*value.values<float>());
            });
    for (size_t i = 0; i < measured.size(); ++i)
      network_.ranges[measured[i]] = histograms[i].Total().BestRange();
    for (const std::string& value : placement.bytes())
      network_.ranges[value] = network_.ranges.at(placement.RangeSourceOf(value));
  }

  Network& network_;
  const models::RequestSource& requests_;
  const SessionOptions& options_;
  ThreadShare threads_;
};

}  // namespace

void Calibrate(Network& network, const models::RequestSource& requests,
               const SessionOptions& options) {
  Calibrator(network, requests, options).Run();
}

}  // namespace runnel::onnx::quantizer
