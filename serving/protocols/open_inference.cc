// The Open Inference Protocol over HTTP, with the extension for binary tensors.

#include <algorithm>
#include <cstring>

#include <absl/strings/numbers.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/version.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/serving/protocols/http_call.h"
#include "runnel/serving/protocols/json_tensors.h"

namespace runnel::serving::internal {
namespace {

struct Datatype {
  std::string_view name;
  DType dtype;
};

constexpr Datatype kDatatypes[] = {
    {"BOOL", DType::kBool},     {"UINT8", DType::kUInt8},   {"UINT16", DType::kUInt16},
    {"UINT32", DType::kUInt32}, {"UINT64", DType::kUInt64}, {"INT8", DType::kInt8},
    {"INT16", DType::kInt16},   {"INT32", DType::kInt32},   {"INT64", DType::kInt64},
    {"FP16", DType::kHalf},     {"BF16", DType::kBFloat16}, {"FP32", DType::kFloat},
    {"FP64", DType::kDouble},   {"BYTES", DType::kString}};

// Empty if it has none.
std::string_view NameOf(DType dtype) {
  const auto* const found = std::ranges::find(kDatatypes, dtype, &Datatype::dtype);
  return found != std::end(kDatatypes) ? found->name : "";
}

json::object Header(const std::string& name, DType dtype, const Shape& shape) {
  return {{"name", AsUtf8(name)},
          {"datatype", NameOf(dtype)},
          {"shape", shape.has_rank() ? json::array(shape.dims().begin(), shape.dims().end())
                                     : json::array(1, -1)}};
}

// Each string follows its length, in 4 bytes.
StatusOr<Tensor> FromBinary(DType dtype, const Shape& shape, std::string_view bytes) {
  const auto misfit = [&, size = bytes.size()] {
    return InvalidArgument(size, " bytes are not those of ", NameOf(dtype), shape);
  };
  if (dtype != DType::kString) {
    if (std::ssize(bytes) != shape.num_elements() * SizeOf(dtype)) return misfit();
    RUNNEL_ASSIGN_OR_RETURN(Tensor tensor, AllocateTensor(dtype, shape));
    std::ranges::transform(bytes, static_cast<char*>(MutableData(tensor)),
                           [&](char byte) { return dtype == DType::kBool ? byte != 0 : byte; });
    return tensor;
  }
  uint32_t size = 0;
  if (shape.num_elements() > static_cast<int64_t>(bytes.size() / sizeof(size))) return misfit();
  RUNNEL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Zeros(dtype, shape));
  for (std::string& text : *tensor.mutable_values<std::string>()) {
    if (bytes.size() < sizeof(size)) return misfit();
    std::memcpy(&size, bytes.data(), sizeof(size));
    if (bytes.size() - sizeof(size) < size) return misfit();
    text = bytes.substr(sizeof(size), size);
    bytes.remove_prefix(sizeof(size) + size);
  }
  return bytes.empty() ? StatusOr<Tensor>(std::move(tensor)) : misfit();
}

void AppendBinary(const Tensor& tensor, std::string& bytes) {
  if (tensor.dtype() != DType::kString) {
    bytes.append(static_cast<const char*>(tensor.data()), ByteSize(tensor));
    return;
  }
  for (const std::string& text : *tensor.values<std::string>()) {
    const auto size = static_cast<uint32_t>(text.size());
    bytes.append(reinterpret_cast<const char*>(&size), sizeof(size)).append(text);
  }
}

StatusOr<Shape> ReadShape(const json::array& sizes) {
  Shape shape;
  for (const json::value& size : sizes) {
    if (!size.is_int64() || size.get_int64() < 0 || shape.rank() > kMaxRank)
      return InvalidArgument("'shape' must be a short list of integers, none negative");
    shape.Append(size.get_int64());
  }
  RUNNEL_RETURN_IF_ERROR(ValidateShape(shape));
  return shape;
}

// It takes its bytes, if it has any, off the front of `binary`.
StatusOr<Tensor> ReadInput(Fields& input, const TensorSpec& spec, std::string_view& binary) {
  const auto* const type =
      std::ranges::find(kDatatypes, input.Text("datatype").value_or(""), &Datatype::name);
  input.Demand(type != std::end(kDatatypes), "datatype", "one such as FP32, INT64 or BYTES");
  const json::array* const sizes = input.Array("shape");
  input.Demand(sizes != nullptr, "shape", "given");
  RUNNEL_RETURN_IF_ERROR(input.status());
  RUNNEL_ASSIGN_OR_RETURN(const Shape shape, ReadShape(*sizes));
  Fields parameters(input.Find("parameters"), "'parameters'");
  const auto size = parameters.Integer("binary_data_size", 0, std::ssize(binary));
  RUNNEL_RETURN_IF_ERROR(parameters.status());
  const json::value* const data = input.Find("data");
  if (size.has_value() == (data != nullptr))
    return InvalidArgument("it must have either 'data' or the parameter 'binary_data_size'");
  if (size)
    return FromBinary(type->dtype, shape,
                      std::exchange(binary, binary.substr(*size)).substr(0, *size));
  RUNNEL_ASSIGN_OR_RETURN(NestedLists lists, NestedLists::Of(*data));
  if (std::ssize(lists.elements) != shape.num_elements() ||
      (lists.shape.rank() > 1 && lists.shape != shape))
    return InvalidArgument("'data' has the shape ", lists.shape, ", but 'shape' is ", shape);
  lists.shape = shape;
  return lists.ToTensor(type->dtype, spec.is_cell);
}

struct Inference {
  Prediction prediction;
  std::optional<std::string> id = {};
  // For each of its outputs.
  std::vector<bool> is_binary = {};
};

Status ReadOutputs(const json::array* outputs, bool is_binary, Inference& inference) {
  for (size_t i = 0; outputs != nullptr && i < outputs->size(); ++i) {
    Fields output(&(*outputs)[i], "each of 'outputs'");
    const std::string_view name = output.Text("name").value_or("");
    Fields parameters(output.Find("parameters"), "'parameters'");
    inference.is_binary.push_back(parameters.Flag("binary_data").value_or(is_binary));
    parameters.Demand(parameters.Integer("classification", 0).value_or(0) == 0, "classification",
                      "0, as that extension is not supported");
    parameters.Demand(parameters.Find("shared_memory_region") == nullptr, "shared_memory_region",
                      "left out, as that extension is not supported");
    RUNNEL_RETURN_IF_ERROR(output.status());
    RUNNEL_RETURN_IF_ERROR(parameters.status());
    RUNNEL_RETURN_IF_ERROR(inference.prediction.AddOutput(name));
  }
  inference.prediction.AddAllOutputs();
  inference.is_binary.resize(inference.prediction.outputs.size(), is_binary);
  return OkStatus();
}

StatusOr<Inference> ReadRequest(const Servable& servable, std::string_view text,
                                std::string_view binary) {
  RUNNEL_ASSIGN_OR_RETURN(const json::value body, ParseObject(text));
  Fields request(&body, "the body");
  const json::array* const inputs = request.Array("inputs");
  request.Demand(inputs != nullptr, "inputs", "given");
  const json::array* const outputs = request.Array("outputs");
  const std::optional<std::string_view> id = request.Text("id");
  Fields parameters(request.Find("parameters"), "'parameters'");
  const bool is_binary = parameters.Flag("binary_data_output").value_or(false);
  const std::string_view name = parameters.Text("signature_name").value_or("");
  RUNNEL_RETURN_IF_ERROR(request.status());
  RUNNEL_RETURN_IF_ERROR(parameters.status());
  RUNNEL_ASSIGN_OR_RETURN(const SignatureSpec* const signature,
                          servable.FindSignature(name, inputs->size() == 1));
  Inference inference = {Prediction(*signature), std::optional<std::string>(id)};
  for (const json::value& each : *inputs) {
    Fields input(&each, "each of 'inputs'");
    const std::string_view key = input.Text("name").value_or("");
    RUNNEL_RETURN_IF_ERROR(input.status());
    RUNNEL_ASSIGN_OR_RETURN(const int place, FindTensor(signature->inputs, key, "input"));
    StatusOr<Tensor> value = ReadInput(input, signature->inputs[place], binary);
    if (!value.ok()) return value.status().WithContext(absl::StrCat("input '", key, "'"));
    RUNNEL_RETURN_IF_ERROR(inference.prediction.SetInput(place, std::move(*value)));
  }
  if (!binary.empty()) return InvalidArgument(binary.size(), " bytes are left after the inputs");
  RUNNEL_RETURN_IF_ERROR(ReadOutputs(outputs, is_binary, inference));
  return inference;
}

// With no JSON, the body is the only input, whose open size follows from its length.
StatusOr<Inference> ReadRawRequest(const Servable& servable, const std::string& bytes) {
  RUNNEL_ASSIGN_OR_RETURN(const SignatureSpec* const signature, servable.FindSignature("", true));
  if (signature->inputs.size() != 1 || NameOf(signature->inputs[0].dtype).empty())
    return InvalidArgument("a request with no JSON needs a model with one input");
  const TensorSpec& spec = signature->inputs[0];
  std::vector<int64_t> dims(spec.shape.dims().begin(), spec.shape.dims().end());
  std::ranges::replace(dims, kUnknownDim, 1);
  const int64_t unit = Shape(dims).num_elements() * SizeOf(spec.dtype);
  for (int axis = spec.shape.rank() - 1; axis >= 0 && unit > 0 && spec.dtype != DType::kString;
       --axis) {
    if (spec.shape.dim(axis) != kUnknownDim) continue;
    dims[axis] = std::ssize(bytes) / unit;
    break;
  }
  RUNNEL_ASSIGN_OR_RETURN(Tensor value, spec.dtype == DType::kString
                                            ? Tensor::FromValues<std::string>(Shape(dims), {bytes})
                                            : FromBinary(spec.dtype, Shape(dims), bytes));
  Inference inference = {Prediction(*signature)};
  RUNNEL_RETURN_IF_ERROR(inference.prediction.SetInput(0, std::move(value)));
  RUNNEL_RETURN_IF_ERROR(ReadOutputs(nullptr, /*is_binary=*/true, inference));
  return inference;
}

// Without its closing brace, for more members to follow.
std::string Opened(const json::object& object) {
  std::string text = Dump(object);
  text.pop_back();
  return text;
}

Status Respond(HttpCall& call, const Inference& inference, std::span<const Tensor> outputs) {
  json::object head = {{"model_name", call.version().model},
                       {"model_version", absl::StrCat(call.version().number)}};
  if (inference.id) head["id"] = *inference.id;
  std::string text = Opened(head) + R"(,"outputs":[)";
  std::string binary;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& output = outputs[i];
    const TensorSpec& spec =
        inference.prediction.signature->outputs[inference.prediction.outputs[i]];
    if (NameOf(output.dtype()).empty())
      return InvalidArgument("this protocol cannot hold '", spec.name, "', of ", output.dtype());
    absl::StrAppend(&text, i > 0 ? "," : "",
                    Opened(Header(spec.name, output.dtype(), output.shape())));
    if (inference.is_binary[i]) {
      const size_t before = binary.size();
      AppendBinary(output, binary);
      absl::StrAppend(&text, R"(,"parameters":{"binary_data_size":)", binary.size() - before, "}");
    } else {
      RUNNEL_ASSIGN_OR_RETURN(const auto writer,
                              ElementWriter::For(output, ElementWriter::Strings::kText));
      writer.Write(std::array{output.num_elements()}, 0, text += R"(,"data":)");
    }
    text += '}';
  }
  text += "]}";
  if (std::ranges::count(inference.is_binary, true) == 0) return call.RespondJson(std::move(text));
  call.Respond({200,
                {{"Content-Type", "application/octet-stream"},
                 {"Inference-Header-Content-Length", absl::StrCat(text.size())}},
                text + binary});
  return OkStatus();
}

Status ServeInfer(const HttpCallPtr& call) {
  const std::string body = std::exchange(call->request().body, {});
  const std::string_view given = call->request().Header("inference-header-content-length");
  size_t length = body.size();
  if (!given.empty() && (!absl::SimpleAtoi(given, &length) || length > body.size()))
    return InvalidArgument("Inference-Header-Content-Length must be at most the body's length");
  const Servable& servable = *call->version().servable;
  const std::string_view whole = body;
  RUNNEL_ASSIGN_OR_RETURN(Inference inference, length == 0 && !given.empty()
                                                   ? ReadRawRequest(servable, body)
                                                   : ReadRequest(servable, whole.substr(0, length),
                                                                 whole.substr(length)));
  Prediction prediction = inference.prediction;
  inference.prediction.inputs.clear();
  return Predict(call, std::move(prediction),
                 [call, inference = std::move(inference)](std::span<const Tensor> outputs) {
                   return Respond(*call, inference, outputs);
                 });
}

Status ServeMetadata(HttpCall& call, const ModelStatus& model, const Version& version) {
  json::array versions;
  for (const auto& [number, status] : model.versions) {
    if (status.version != nullptr) versions.emplace(versions.begin(), absl::StrCat(number));
  }
  json::array inputs;
  json::array outputs;
  if (const StatusOr<const SignatureSpec*> found = version.servable->FindSignature("");
      found.ok()) {
    for (const auto& spec : (*found)->inputs)
      inputs.push_back(Header(spec.name, spec.dtype, spec.shape));
    for (const auto& spec : (*found)->outputs)
      outputs.push_back(Header(spec.name, spec.dtype, spec.shape));
  }
  return call.RespondJson(Dump(json::object{{"name", version.model},
                                            {"versions", versions},
                                            {"platform", version.servable->platform},
                                            {"inputs", inputs},
                                            {"outputs", outputs}}));
}

// The protocol says "false" with a status of 4xx.
Status RespondWhether(HttpCall& call, json::object answer, const char* key, bool holds) {
  answer[key] = holds;
  return call.RespondJson(Dump(answer), holds ? 200 : 400);
}

}  // namespace

Status ServeOpenInference(const HttpCallPtr& call, Path path) {
  const Service& service = call->service;
  const bool is_post = call->request().method == "POST";
  if (!is_post && path.empty())
    return call->RespondJson(
        Dump(json::object{{"name", "runnel"},
                          {"version", runnel::internal::kVersion},
                          {"extensions", json::array(1, "binary_tensor_data")}}));
  if (!is_post && path.size() == 2 && path[0] == "health") {
    if (path[1] == "live") return RespondWhether(*call, {}, "live", true);
    if (path[1] == "ready")
      return RespondWhether(*call, {}, "ready",
                            !service.is_draining && service.repository.is_ready());
  }
  if (path.size() < 2 || path[0] != "models") return NoSuchRoute(call->request());
  path = path.subspan(1);
  RUNNEL_ASSIGN_OR_RETURN(const ModelRef ref, TakeModel(path, /*has_labels=*/false));
  if (path.size() > 1 || (path.empty() ? is_post : path[0] != (is_post ? "infer" : "ready")))
    return NoSuchRoute(call->request());
  if (is_post) {
    RUNNEL_RETURN_IF_ERROR(call->Bind(ref));
    return ServeInfer(call);
  }
  RUNNEL_ASSIGN_OR_RETURN(const auto model, service.repository.Find(ref.name));
  const auto version = model->Find(ref);
  if (!path.empty()) return RespondWhether(*call, {{"name", ref.name}}, "ready", version.ok());
  return version.ok() ? ServeMetadata(*call, *model, **version) : version.status();
}

}  // namespace runnel::serving::internal
