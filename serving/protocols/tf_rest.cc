// TensorFlow Serving's REST API.

#include <algorithm>

#include "runnel/core/base/errors.h"
#include "runnel/core/proto/example.pb.h"
#include "runnel/serving/protocols/http_call.h"
#include "runnel/serving/protocols/json_tensors.h"
#include "runnel/serving/protocols/tf_examples.h"

namespace runnel::serving::internal {
namespace {

bool HasNames(const json::value& value) { return value.is_object() && !IsBase64(value); }

Status SetInput(Prediction& prediction, int place, const StatusOr<NestedLists>& lists) {
  const TensorSpec& spec = prediction.signature->inputs[place];
  StatusOr<Tensor> value = lists.ok() ? lists->ToTensor(spec.dtype, spec.is_cell) : lists.status();
  if (!value.ok()) return value.status().WithContext(absl::StrCat("input '", spec.name, "'"));
  return prediction.SetInput(place, std::move(*value));
}

Status CheckHasOneInput(const SignatureSpec& signature) {
  if (signature.inputs.size() == 1) return OkStatus();
  return InvalidArgument("signature '", signature.name, "' has ", signature.inputs.size(),
                         " inputs, so they must be given in objects, by name");
}

Status ReadColumns(const json::value& inputs, Prediction& prediction) {
  if (!HasNames(inputs)) {
    RUNNEL_RETURN_IF_ERROR(CheckHasOneInput(*prediction.signature));
    return SetInput(prediction, 0, NestedLists::Of(inputs));
  }
  for (const auto& [name, value] : inputs.get_object()) {
    RUNNEL_ASSIGN_OR_RETURN(const int place,
                            FindTensor(prediction.signature->inputs, name, "input"));
    RUNNEL_RETURN_IF_ERROR(SetInput(prediction, place, NestedLists::Of(value)));
  }
  return OkStatus();
}

Status ReadRows(const json::array& instances, Prediction& prediction) {
  std::vector<const json::value*> rows(instances.size());
  if (!HasNames(instances[0])) {
    RUNNEL_RETURN_IF_ERROR(CheckHasOneInput(*prediction.signature));
    for (size_t i = 0; i < rows.size(); ++i) rows[i] = &instances[i];
    return SetInput(prediction, 0, NestedLists::OfRows(rows));
  }
  const json::object& first = instances[0].get_object();
  for (const auto& member : first) {
    RUNNEL_ASSIGN_OR_RETURN(const int place,
                            FindTensor(prediction.signature->inputs, member.key(), "input"));
    for (size_t i = 0; i < rows.size(); ++i) {
      const json::object* const instance = instances[i].if_object();
      const bool is_alike = instance != nullptr && instance->size() == first.size();
      rows[i] = is_alike ? instance->if_contains(member.key()) : nullptr;
      if (rows[i] == nullptr)
        return InvalidArgument("instance ", i, " does not have the inputs of the first");
    }
    RUNNEL_RETURN_IF_ERROR(SetInput(prediction, place, NestedLists::OfRows(rows)));
  }
  return OkStatus();
}

StatusOr<std::string> WriteOutputs(const SignatureSpec& signature, std::span<const Tensor> outputs,
                                   bool by_rows) {
  using enum ElementWriter::Strings;
  std::vector<ElementWriter> writers;
  std::vector<std::string> keys;
  const int64_t rows = outputs.empty() ? 0 : outputs[0].shape().dim(0);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = signature.outputs[i].name;
    if (by_rows && (rows < 0 || outputs[i].shape().dim(0) != rows)) {
      return InvalidArgument("output '", name, "' is ", outputs[i].shape(),
                             ", but with 'instances' all need the same first size; use 'inputs'");
    }
    RUNNEL_ASSIGN_OR_RETURN(
        ElementWriter writer,
        ElementWriter::For(outputs[i], name.ends_with("_bytes") ? kBase64 : kBase64UnlessText));
    writers.push_back(std::move(writer));
    if (outputs.size() > 1) keys.push_back(Dump(json::value(AsUtf8(name))) + ":");
  }
  std::string out = by_rows ? R"({"predictions":)" : R"({"outputs":)";
  if (outputs.size() == 1) {
    writers[0].Write(outputs[0].shape().dims(), 0, out);
    return std::move(out) + "}";
  }
  if (by_rows) out += '[';
  for (int64_t row = 0; row < (by_rows ? rows : 1); ++row) {
    out += row > 0 ? ",{" : "{";
    for (size_t i = 0; i < outputs.size(); ++i) {
      absl::StrAppend(&out, i > 0 ? "," : "", keys[i]);
      writers[i].Write(outputs[i].shape().dims().subspan(by_rows ? 1 : 0),
                       by_rows ? outputs[i].num_elements() / rows * row : 0, out);
    }
    out += '}';
  }
  return std::move(out) + (by_rows ? "]}" : "}");
}

Status ServePredict(const HttpCallPtr& call, Fields& request) {
  const std::string_view name = request.Text("signature_name").value_or("");
  const json::array* const instances = request.Array("instances");
  const json::value* const inputs = request.Find("inputs");
  request.Demand(instances == nullptr || !instances->empty(), "instances", "a list of one or more");
  RUNNEL_RETURN_IF_ERROR(request.status());
  if ((instances == nullptr) == (inputs == nullptr))
    return InvalidArgument("the request must have either 'instances' or 'inputs'");
  const bool by_rows = instances != nullptr;
  RUNNEL_ASSIGN_OR_RETURN(const SignatureSpec* const signature,
                          call->version().servable->FindSignature(
                              name, !HasNames(by_rows ? (*instances)[0] : *inputs)));
  Prediction prediction(*signature);
  RUNNEL_RETURN_IF_ERROR(by_rows ? ReadRows(*instances, prediction)
                                 : ReadColumns(*inputs, prediction));
  prediction.AddAllOutputs();
  return Predict(call, std::move(prediction), [=](std::span<const Tensor> outputs) -> Status {
    RUNNEL_ASSIGN_OR_RETURN(std::string body, WriteOutputs(*signature, outputs, by_rows));
    return call->RespondJson(std::move(body));
  });
}

// As in TensorFlow Serving, 1 is an integer and 1.0 a float.
Status ReadFeature(const json::value& value, proto::Feature& feature) {
  RUNNEL_ASSIGN_OR_RETURN(const NestedLists lists, NestedLists::Of(value));
  if (lists.elements.empty()) return OkStatus();
  const auto has = [&](auto is) { return std::ranges::any_of(lists.elements, is); };
  const DType dtype = has(&json::value::is_double)   ? DType::kFloat
                      : has(&json::value::is_number) ? DType::kInt64
                                                     : DType::kString;
  RUNNEL_ASSIGN_OR_RETURN(const Tensor tensor, lists.ToTensor(dtype));
  const auto fill = [](auto* list, const auto& values) {
    list->mutable_value()->Add(values->begin(), values->end());
  };
  if (dtype == DType::kFloat) fill(feature.mutable_float_list(), tensor.values<float>());
  if (dtype == DType::kInt64) fill(feature.mutable_int64_list(), tensor.values<int64_t>());
  if (dtype == DType::kString) fill(feature.mutable_bytes_list(), tensor.values<std::string>());
  return OkStatus();
}

StatusOr<std::string> SerializeExample(const json::value& value, const Fields& context) {
  if (!value.is_object())
    return InvalidArgument("an example must be an object, not ", Describe(value));
  proto::Example example;
  for (const auto& [name, values] : value.get_object()) {
    const std::string what = absl::StrCat("feature '", std::string_view(name), "'");
    if (context.Find(name) != nullptr) return InvalidArgument(what, " is in the context too");
    proto::Example::Entry& entry = *example.mutable_features()->add_feature();
    entry.set_key(std::string_view(name));
    RUNNEL_RETURN_IF_ERROR(ReadFeature(values, *entry.mutable_value()).WithContext(what));
  }
  return example.SerializeAsString();
}

StatusOr<std::string> WriteResults(ExamplesTask task, std::span<const Tensor> outputs,
                                   int64_t count) {
  std::string out = R"({"results":[)";
  const auto separate = [&] { out += out.back() == '[' ? "" : ","; };
  if (task == ExamplesTask::kRegress) {
    RUNNEL_ASSIGN_OR_RETURN(const auto result, RegressionOf(outputs[0], count));
    for (const auto& each : result.regressions()) {
      separate();
      AppendFloat(each.value(), out);
    }
    return std::move(out) + "]}";
  }
  RUNNEL_ASSIGN_OR_RETURN(const auto result, ClassificationOf(outputs, count));
  for (const auto& row : result.classifications()) {
    separate();
    out += '[';
    for (const auto& each : row.classes()) {
      separate();
      absl::StrAppend(&out, "[", Dump(json::value(AsUtf8(each.label()))), ",");
      AppendFloat(each.score(), out);
      out += ']';
    }
    out += ']';
  }
  return std::move(out) + "]}";
}

Status ServeExamples(const HttpCallPtr& call, Fields& request, ExamplesTask task) {
  const std::string_view signature = request.Text("signature_name").value_or("");
  const json::array* const examples = request.Array("examples");
  request.Demand(examples != nullptr, "examples", "given");
  RUNNEL_RETURN_IF_ERROR(request.status());
  const Fields context(request.Find("context"), "'context'");
  RUNNEL_RETURN_IF_ERROR(context.status());
  proto::ExampleInput::List list;
  if (const json::value* const shared = request.Find("context")) {
    RUNNEL_ASSIGN_OR_RETURN(*list.mutable_context(), SerializeExample(*shared, {nullptr, ""}));
  }
  for (const json::value& example : *examples) {
    RUNNEL_ASSIGN_OR_RETURN(*list.add_examples(), SerializeExample(example, context));
  }
  RUNNEL_ASSIGN_OR_RETURN(Prediction prediction,
                          PredictionOfExamples(*call, task, signature, list));
  const int64_t count = list.examples_size();
  return Predict(call, std::move(prediction), [=](std::span<const Tensor> outputs) -> Status {
    RUNNEL_ASSIGN_OR_RETURN(std::string body, WriteResults(task, outputs, count));
    return call->RespondJson(std::move(body));
  });
}

// These follow protobuf's JSON, in which an int64 is a string.
json::object TensorInfos(std::span<const TensorSpec> specs) {
  json::object described;
  for (const TensorSpec& spec : specs) {
    json::array dims;
    for (const int64_t size : spec.shape.dims())
      dims.push_back(json::object{{"size", absl::StrCat(size)}, {"name", ""}});
    described[AsUtf8(spec.name)] = json::object{
        {"dtype", proto::DataType_Name(static_cast<int>(spec.dtype))},
        {"tensor_shape", json::object{{"dim", dims}, {"unknown_rank", !spec.shape.has_rank()}}},
        {"name", AsUtf8(spec.tensor_name)}};
  }
  return described;
}

Status ServeMetadata(HttpCall& call, const Version& version) {
  json::object signatures;
  for (const SignatureSpec& signature : version.servable->signatures) {
    signatures[AsUtf8(signature.name)] = json::object{{"inputs", TensorInfos(signature.inputs)},
                                                      {"outputs", TensorInfos(signature.outputs)},
                                                      {"method_name", MethodNameOf(signature)}};
  }
  json::value answer =
      json::object{{"model_spec", json::object{{"name", version.model},
                                               {"signature_name", ""},
                                               {"version", absl::StrCat(version.number)}}}};
  answer.set_at_pointer("/metadata/signature_def/signature_def", signatures);
  return call.RespondJson(Dump(answer));
}

Status ServeStatus(HttpCall& call, const ModelStatus& model, const ModelRef& ref) {
  RUNNEL_ASSIGN_OR_RETURN(const auto listed, model.List(ref));
  json::array versions;
  for (const auto& [number, status] : listed) {
    versions.push_back(
        json::object{{"version", absl::StrCat(number)},
                     {"state", status.state_name()},
                     {"status", json::object{{"error_code", StatusCodeName(status.error.code())},
                                             {"error_message", AsUtf8(status.error.message())}}}});
  }
  // OpenAI's clients ask for a text model at the same route.
  const std::shared_ptr<const Version> latest = model.latest();
  const bool is_text = latest != nullptr && latest->servable->kind >= ModelKind::kEmbedder;
  json::object answer = is_text ? OpenAiModel(model) : json::object();
  answer["model_version_status"] = std::move(versions);
  return call.RespondJson(Dump(answer));
}

}  // namespace

Status ServeTensorFlowRest(const HttpCallPtr& call, Path path) {
  std::vector<std::string> segments(path.begin(), path.end());
  std::string verb;
  const bool is_post = call->request().method == "POST";
  if (const size_t colon = segments.back().rfind(':'); is_post && colon != std::string::npos) {
    verb = segments.back().substr(colon + 1);
    segments.back().resize(colon);
  }
  path = segments;
  RUNNEL_ASSIGN_OR_RETURN(const ModelRef ref, TakeModel(path, /*has_labels=*/true));
  if (!is_post && (path.empty() || (path.size() == 1 && path[0] == "metadata"))) {
    RUNNEL_ASSIGN_OR_RETURN(const auto model, call->service.repository.Find(ref.name));
    if (path.empty()) return ServeStatus(*call, *model, ref);
    RUNNEL_ASSIGN_OR_RETURN(const auto version, model->Find(ref));
    return ServeMetadata(*call, *version);
  }
  if (!path.empty() || (verb != "predict" && verb != "classify" && verb != "regress")) {
    return InvalidArgument("malformed request: ", call->request().method, " ",
                           call->request().target,
                           "; a POST ends in :predict, :classify or :regress");
  }
  RUNNEL_RETURN_IF_ERROR(call->Bind(ref));
  RUNNEL_ASSIGN_OR_RETURN(const json::value body,
                          ParseObject(std::exchange(call->request().body, {})));
  Fields request(&body, "the body");
  if (verb == "predict") return ServePredict(call, request);
  return ServeExamples(call, request,
                       verb == "classify" ? ExamplesTask::kClassify : ExamplesTask::kRegress);
}

}  // namespace runnel::serving::internal
