#include "runnel/serving/protocols/tf_examples.h"

#include <algorithm>

#include "runnel/core/base/errors.h"

namespace runnel::serving::internal {
namespace {

bool IsOutputOf(ExamplesTask task, const TensorSpec& spec) {
  if (task == ExamplesTask::kRegress) return spec.name == "outputs" && spec.dtype == DType::kFloat;
  return (spec.name == "classes" && spec.dtype == DType::kString) ||
         (spec.name == "scores" && spec.dtype == DType::kFloat);
}

bool Suits(const SignatureSpec& signature, ExamplesTask task) {
  return signature.inputs.size() == 1 && signature.inputs[0].dtype == DType::kString &&
         std::ranges::any_of(signature.outputs,
                             [&](const TensorSpec& spec) { return IsOutputOf(task, spec); });
}

}  // namespace

std::string_view MethodNameOf(ExamplesTask task) {
  return task == ExamplesTask::kClassify ? "tensorflow/serving/classify"
                                         : "tensorflow/serving/regress";
}

std::string_view MethodNameOf(const SignatureSpec& signature) {
  for (const ExamplesTask task : {ExamplesTask::kClassify, ExamplesTask::kRegress}) {
    if (Suits(signature, task) && signature.inputs[0].name == "inputs") return MethodNameOf(task);
  }
  return "tensorflow/serving/predict";
}

StatusOr<Prediction> PredictionOfExamples(const Call& call, ExamplesTask task,
                                          std::string_view signature,
                                          const proto::ExampleInput::List& examples) {
  RUNNEL_ASSIGN_OR_RETURN(const SignatureSpec* const spec,
                          call.version().servable->FindSignature(signature));
  if (!Suits(*spec, task)) {
    return InvalidArgument("signature '", spec->name, "' is not for ", MethodNameOf(task),
                           ", which needs one input of strings, and ",
                           task == ExamplesTask::kRegress ? "a float output 'outputs'"
                                                          : "an output 'classes' or 'scores'");
  }
  const int64_t count = examples.examples_size();
  if (count == 0) return InvalidArgument("there are no examples");
  const int64_t limit = call.service.options.max_body_bytes;
  if (std::ssize(examples.context()) > limit / count)
    return InvalidArgument("with the context in each, the examples have over ", limit, " bytes");
  RUNNEL_ASSIGN_OR_RETURN(Tensor input, Tensor::Zeros(DType::kString, {count}));
  // Messages that follow each other parse as one.
  std::ranges::transform(examples.examples(), input.mutable_values<std::string>()->begin(),
                         [&](const std::string& example) { return examples.context() + example; });
  Prediction prediction(*spec);
  RUNNEL_RETURN_IF_ERROR(prediction.SetInput(0, std::move(input)));
  for (int i = 0; i < std::ssize(spec->outputs); ++i) {
    if (IsOutputOf(task, spec->outputs[i])) prediction.outputs.push_back(i);
  }
  return prediction;
}

StatusOr<proto::ClassificationResult> ClassificationOf(std::span<const Tensor> outputs,
                                                       int64_t examples) {
  const Shape shape = {examples, outputs[0].shape().dim(1)};
  for (const Tensor& output : outputs) {
    if (output.shape() == shape) continue;
    return InvalidArgument("the classes and the scores must be [", examples,
                           ", classes], but one is ", output.shape());
  }
  proto::ClassificationResult result;
  for (int64_t row = 0; row < examples; ++row) {
    proto::ClassificationResult::Classes& classes = *result.add_classifications();
    for (int64_t i = row * shape.dim(1); i < (row + 1) * shape.dim(1); ++i) {
      proto::ClassificationResult::Class& each = *classes.add_classes();
      for (const Tensor& output : outputs) {
        if (output.dtype() == DType::kFloat) {
          each.set_score((*output.values<float>())[i]);
        } else {
          each.set_label((*output.values<std::string>())[i]);
        }
      }
    }
  }
  return result;
}

StatusOr<proto::RegressionResult> RegressionOf(const Tensor& output, int64_t examples) {
  if (output.shape() != Shape{examples} && output.shape() != Shape{examples, 1}) {
    return InvalidArgument("the outputs must be [", examples, "] or [", examples, ",1], but are ",
                           output.shape());
  }
  proto::RegressionResult result;
  for (const float value : *output.values<float>()) result.add_regressions()->set_value(value);
  return result;
}

}  // namespace runnel::serving::internal
