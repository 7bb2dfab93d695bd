#include "runnel/serving/protocols/tf_grpc.h"

#include <algorithm>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/io/messages.h"
#include "runnel/core/io/tensor_proto.h"
#include "runnel/serving/protocols/tf_examples.h"

namespace runnel::serving::internal {
namespace {

constexpr int kMostTasks = 32;

class GrpcCall final : public Call {
 public:
  GrpcCall(Service& owner, grpc_plugin::UnaryCall unary)
      : Call(owner, unary.cancellation), unary_(std::move(unary)) {}

  template <typename Message>
  StatusOr<Message> Parse() {
    Message message;
    const Status parsed = ParseBinaryMessage(std::exchange(unary_.request, {}), message);
    if (!parsed.ok()) return InvalidArgument("the request: ", parsed.message());
    return message;
  }

  // Returns OK unless the message is too large.
  Status Respond(const google::protobuf::Message& response) {
    if (response.ByteSizeLong() > kMaxMessageBytes)
      return ResourceExhausted("the response has more than 2 GiB");
    End(StatusCode::kOk, response.SerializeAsString());
    return OkStatus();
  }

  void Fail(const Status& error) override { End(error.code(), MessageOf(error)); }

 private:
  void End(StatusCode code, std::string bytes) {
    if (!unary_.finish) return;
    Count(code);
    std::exchange(unary_.finish, nullptr)(static_cast<int>(code), std::move(bytes));
  }

  grpc_plugin::UnaryCall unary_;
};

using GrpcCallPtr = std::shared_ptr<GrpcCall>;

StatusOr<ModelRef> RefOf(const proto::ModelSpec& spec) {
  if (spec.name().empty()) return InvalidArgument("the request's model_spec has no name");
  ModelRef ref = {.name = spec.name(), .label = spec.version_label()};
  if (spec.has_version()) ref.number = spec.version().value();
  return ref;
}

Status Bind(GrpcCall& call, const proto::ModelSpec& spec) {
  RUNNEL_ASSIGN_OR_RETURN(const ModelRef ref, RefOf(spec));
  return call.Bind(ref);
}

proto::ModelSpec SpecOf(const Version& version, const std::string& signature) {
  proto::ModelSpec spec;
  spec.set_name(version.model);
  spec.mutable_version()->set_value(version.number);
  spec.set_signature_name(signature);
  return spec;
}

// Clients read such fields as float_val, so the elements go there and not into tensor_content.
Status ToLists(const Tensor& tensor, proto::TensorProto& message) {
  const auto fill = [&]<typename T>(google::protobuf::RepeatedField<T>* list, const Tensor& from) {
    const auto* const first = static_cast<const T*>(from.data());
    // A complex element is two of the list's.
    const int64_t count = ByteSize(from) / sizeof(T);
    list->Add(first, first + count);
    return OkStatus();
  };
  if (!IsTriviallyCopyable(tensor.dtype())) return TensorToProto(tensor, message);
  if (tensor.num_elements() > INT32_MAX / 2) return ResourceExhausted("an output is too large");
  message.set_dtype(static_cast<proto::DataType>(tensor.dtype()));
  ShapeToProto(tensor.shape(), *message.mutable_tensor_shape());
  switch (tensor.dtype()) {
    case DType::kFloat:
      return fill(message.mutable_float_val(), tensor);
    case DType::kDouble:
      return fill(message.mutable_double_val(), tensor);
    case DType::kComplex64:
      return fill(message.mutable_scomplex_val(), tensor);
    case DType::kComplex128:
      return fill(message.mutable_dcomplex_val(), tensor);
    case DType::kInt64:
      return fill(message.mutable_int64_val(), tensor);
    case DType::kUInt32:
      return fill(message.mutable_uint32_val(), tensor);
    case DType::kUInt64:
      return fill(message.mutable_uint64_val(), tensor);
    case DType::kBool:
      return fill(message.mutable_bool_val(), tensor);
    case DType::kHalf:
    case DType::kBFloat16: {
      const auto* const bits = static_cast<const uint16_t*>(tensor.data());
      message.mutable_half_val()->Add(bits, bits + tensor.num_elements());
      return OkStatus();
    }
    default:
      return fill(message.mutable_int_val(), *tensor.ConvertTo(DType::kInt32));
  }
}

Status ServePredict(const GrpcCallPtr& call) {
  RUNNEL_ASSIGN_OR_RETURN(const auto request, call->Parse<proto::PredictRequest>());
  RUNNEL_RETURN_IF_ERROR(Bind(*call, request.model_spec()));
  RUNNEL_ASSIGN_OR_RETURN(const SignatureSpec* const signature,
                          call->version().servable->FindSignature(
                              request.model_spec().signature_name(), request.inputs_size() == 1));
  Prediction prediction(*signature);
  int64_t spare_bytes = call->service.options.max_body_bytes;
  for (const proto::NamedTensor& input : request.inputs()) {
    RUNNEL_ASSIGN_OR_RETURN(const int place, FindTensor(signature->inputs, input.key(), "input"));
    StatusOr<Tensor> value = TensorFromProto(input.value(), spare_bytes);
    if (!value.ok())
      return InvalidArgument("input '", input.key(), "': ", value.status().message());
    RUNNEL_RETURN_IF_ERROR(prediction.SetInput(place, std::move(*value)));
  }
  for (const std::string& name : request.output_filter())
    RUNNEL_RETURN_IF_ERROR(prediction.AddOutput(name));
  prediction.AddAllOutputs();
  auto answer = [=, places = prediction.outputs](std::span<const Tensor> outputs) -> Status {
    proto::PredictResponse response;
    *response.mutable_model_spec() = SpecOf(call->version(), signature->name);
    for (size_t i = 0; i < outputs.size(); ++i) {
      proto::NamedTensor& output = *response.add_outputs();
      output.set_key(signature->outputs[places[i]].name);
      RUNNEL_RETURN_IF_ERROR(ToLists(outputs[i], *output.mutable_value()));
    }
    return call->Respond(response);
  };
  return Predict(call, std::move(prediction), std::move(answer));
}

// `then` gets the model's spec and the serialized result.
Status RunExamples(const GrpcCallPtr& call, ExamplesTask task, const std::string& signature,
                   const proto::ExampleInput& input,
                   const std::function<Status(proto::ModelSpec, std::string)>& then) {
  const proto::ExampleInput::List& list =
      input.has_example_list() ? input.example_list() : input.example_list_with_context();
  RUNNEL_ASSIGN_OR_RETURN(Prediction prediction,
                          PredictionOfExamples(*call, task, signature, list));
  auto answer = [=, spec = SpecOf(call->version(), prediction.signature->name),
                 count = list.examples_size()](std::span<const Tensor> outputs) {
    const auto go_on = [&](const auto& result) {
      return result.ok() ? then(spec, result->SerializeAsString()) : result.status();
    };
    return task == ExamplesTask::kClassify ? go_on(ClassificationOf(outputs, count))
                                           : go_on(RegressionOf(outputs[0], count));
  };
  return Predict(call, std::move(prediction), std::move(answer));
}

Status ServeExamples(const GrpcCallPtr& call, ExamplesTask task) {
  RUNNEL_ASSIGN_OR_RETURN(const auto request, call->Parse<proto::ExamplesRequest>());
  RUNNEL_RETURN_IF_ERROR(Bind(*call, request.model_spec()));
  return RunExamples(call, task, request.model_spec().signature_name(), request.input(),
                     [call](proto::ModelSpec spec, std::string result) {
                       proto::ExamplesResponse response;
                       *response.mutable_model_spec() = std::move(spec);
                       response.set_result(std::move(result));
                       return call->Respond(response);
                     });
}

struct Tasks {
  proto::MultiInferenceRequest request;
  proto::MultiInferenceResponse response = {};
};

Status RunNextTask(const GrpcCallPtr& call, const std::shared_ptr<Tasks>& tasks) {
  const int index = tasks->response.results_size();
  if (index == tasks->request.tasks_size()) return call->Respond(tasks->response);
  const proto::MultiInferenceRequest::Task& next = tasks->request.tasks(index);
  if (next.model_spec().name() != call->version().model)
    return InvalidArgument("all tasks must be of one model");
  const bool classifies = next.method_name() == MethodNameOf(ExamplesTask::kClassify);
  if (!classifies && next.method_name() != MethodNameOf(ExamplesTask::kRegress))
    return Unimplemented("a task's method_name must be tensorflow/serving/classify or regress");
  return RunExamples(call, classifies ? ExamplesTask::kClassify : ExamplesTask::kRegress,
                     next.model_spec().signature_name(), tasks->request.input(),
                     [=](proto::ModelSpec spec, std::string bytes) {
                       auto& result = *tasks->response.add_results();
                       *result.mutable_model_spec() = std::move(spec);
                       *(classifies ? result.mutable_classification_result()
                                    : result.mutable_regression_result()) = std::move(bytes);
                       return RunNextTask(call, tasks);
                     });
}

Status ServeMultiInference(const GrpcCallPtr& call) {
  RUNNEL_ASSIGN_OR_RETURN(auto request, call->Parse<proto::MultiInferenceRequest>());
  if (request.tasks().empty() || request.tasks_size() > kMostTasks)
    return InvalidArgument("there must be from 1 to ", kMostTasks, " tasks");
  RUNNEL_RETURN_IF_ERROR(Bind(*call, request.tasks(0).model_spec()));
  return RunNextTask(call, std::make_shared<Tasks>(Tasks{std::move(request)}));
}

void AddInfos(std::span<const TensorSpec> specs,
              google::protobuf::RepeatedPtrField<proto::SignatureDef::Entry>& entries) {
  for (const TensorSpec& spec : specs) {
    proto::SignatureDef::Entry& entry = *entries.Add();
    entry.set_key(spec.name);
    entry.mutable_value()->set_name(spec.tensor_name);
    entry.mutable_value()->set_dtype(static_cast<proto::DataType>(spec.dtype));
    ShapeToProto(spec.shape, *entry.mutable_value()->mutable_tensor_shape());
  }
}

Status RespondWithMetadata(GrpcCall& call, const Version& version) {
  proto::GetModelMetadataResponse response;
  *response.mutable_model_spec() = SpecOf(version, "");
  auto& field = *response.add_metadata();
  field.set_key("signature_def");
  field.mutable_value()->set_type_url("type.googleapis.com/tensorflow.serving.SignatureDefMap");
  for (const SignatureSpec& signature : version.servable->signatures) {
    auto& entry = *field.mutable_value()->mutable_value()->add_signature_def();
    entry.set_key(signature.name);
    entry.mutable_value()->set_method_name(MethodNameOf(signature));
    AddInfos(signature.inputs, *entry.mutable_value()->mutable_inputs());
    AddInfos(signature.outputs, *entry.mutable_value()->mutable_outputs());
  }
  return call.Respond(response);
}

Status ServeDescription(GrpcCall& call, bool is_metadata) {
  RUNNEL_ASSIGN_OR_RETURN(const auto request, call.Parse<proto::ModelRequest>());
  RUNNEL_ASSIGN_OR_RETURN(const ModelRef ref, RefOf(request.model_spec()));
  RUNNEL_ASSIGN_OR_RETURN(const auto model, call.service.repository.Find(ref.name));
  if (is_metadata) {
    if (request.metadata_field_size() != 1 || request.metadata_field(0) != "signature_def")
      return InvalidArgument("the metadata_field must be signature_def");
    RUNNEL_ASSIGN_OR_RETURN(const auto version, model->Find(ref));
    return RespondWithMetadata(call, *version);
  }
  RUNNEL_ASSIGN_OR_RETURN(const auto listed, model->List(ref));
  proto::GetModelStatusResponse response;
  for (const auto& [number, status] : listed) {
    auto& each = *response.add_model_version_status();
    each.set_version(number);
    each.set_state(status.state);
    each.mutable_status()->set_error_code(static_cast<int>(status.error.code()));
    each.mutable_status()->set_error_message(status.error.message());
  }
  return call.Respond(response);
}

Status Route(const GrpcCallPtr& call, std::string_view method) {
  const auto is = [&](std::string_view name) {
    return method == absl::StrCat("/tensorflow.serving.", name);
  };
  if (is("PredictionService/Predict")) return ServePredict(call);
  if (is("PredictionService/Classify")) return ServeExamples(call, ExamplesTask::kClassify);
  if (is("PredictionService/Regress")) return ServeExamples(call, ExamplesTask::kRegress);
  if (is("PredictionService/MultiInference")) return ServeMultiInference(call);
  if (is("PredictionService/GetModelMetadata")) return ServeDescription(*call, true);
  if (is("ModelService/GetModelStatus")) return ServeDescription(*call, false);
  return Unimplemented("there is no method ", method);
}

}  // namespace

void ServeGrpc(Service& service, grpc_plugin::UnaryCall unary) {
  const std::string method = unary.method;
  const auto call = std::make_shared<GrpcCall>(service, std::move(unary));
  const Status status = CatchExceptions([&] { return Route(call, method); });
  if (!status.ok()) call->Fail(status);
}

}  // namespace runnel::serving::internal
