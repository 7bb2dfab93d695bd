#include "runnel/cc/onnx/quantizer/runner.h"

#include <absl/strings/str_join.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/io/onnx/dependencies.h"

namespace runnel::onnx::quantizer {

Runner::Runner(const StoredModel& model, const std::vector<std::string>& wanted,
               const SessionOptions& options)
    : imported_(*ImportModel(scope_, model, {NamesOf(model.graph.inputs), wanted})),
      session_(*Session::Create(scope_, options)) {
  for (const std::string& name : wanted) fetches_.emplace_back(imported_.outputs.at(name));
  for (const StoredTensor& tensor : model.graph.initializers) {
    if (imported_.inputs.contains(tensor.name)) defaults_[tensor.name] = *Decode(tensor);
  }
}

std::vector<Tensor> Runner::Run(const models::Request& request) const {
  const auto wrong_name = [&](const std::string& mistake) {
    const auto key = [](std::string* out, const auto& entry) { *out += entry.first; };
    return StatusError(InvalidArgument(
        mistake, "; the model's inputs are: ", absl::StrJoin(imported_.inputs, ", ", key)));
  };
  for (const auto& [name, value] : request) {
    if (!imported_.inputs.contains(name)) throw wrong_name("there is no input '" + name + "'");
  }
  RunRequest run = {.fetches = fetches_};
  for (const auto& [name, input] : imported_.inputs) {
    const std::map<std::string, Tensor>& from = request.contains(name) ? request : defaults_;
    if (!from.contains(name)) {
      if (input.operation().type() == "PlaceholderWithDefault") continue;
      throw wrong_name("input '" + name + "' is missing");
    }
    const Tensor& value = from.at(name);
    if (value.dtype() != input.dtype() || !value.shape().IsCompatibleWith(input.shape())) {
      throw StatusError(InvalidArgument("input '", name, "' must be ", input.dtype(), input.shape(),
                                        ", but is ", value.dtype(), value.shape()));
    }
    run.feeds.emplace_back(input, value);
  }
  return *session_.Run(run);
}

std::vector<Tensor> Runner::Run(const models::RequestSource& source,
                                const std::string& name) const {
  try {
    return Run(*source.read(name));
  } catch (const StatusError& error) {
    throw StatusError(error.status().WithContext("request " + name));
  }
}

}  // namespace runnel::onnx::quantizer
