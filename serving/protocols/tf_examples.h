// TensorFlow Serving's Classify and Regress, which call a signature on serialized tf.Examples.

#pragma once

#include "runnel/core/proto/serving.pb.h"
#include "runnel/serving/protocols/call.h"

namespace runnel::serving::internal {

enum class ExamplesTask { kClassify, kRegress };

// As in "tensorflow/serving/classify".
std::string_view MethodNameOf(ExamplesTask task);
// That of the task that the signature's keys suit, or else of Predict.
std::string_view MethodNameOf(const SignatureSpec& signature);

// For a call that is bound. Each example begins with the context.
StatusOr<Prediction> PredictionOfExamples(const Call& call, ExamplesTask task,
                                          std::string_view signature,
                                          const proto::ExampleInput::List& examples);

// From the outputs of such a prediction.
StatusOr<proto::ClassificationResult> ClassificationOf(std::span<const Tensor> outputs,
                                                       int64_t examples);
StatusOr<proto::RegressionResult> RegressionOf(const Tensor& output, int64_t examples);

}  // namespace runnel::serving::internal
