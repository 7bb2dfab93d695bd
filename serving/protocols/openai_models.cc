// OpenAI's routes for models and embeddings.

#include <cmath>

#include <absl/strings/escaping.h>

#include "runnel/core/base/errors.h"
#include "runnel/serving/protocols/http_call.h"
#include "runnel/serving/protocols/json_tensors.h"

namespace runnel::serving::internal {
namespace {

// OpenAI's limit.
constexpr size_t kMostTexts = 2048;

StatusOr<Tensor> ReadTexts(const json::value* input) {
  constexpr std::string_view kMust = "'input' must be a text or a list of texts";
  if (input == nullptr) return InvalidArgument(kMust);
  const std::span<const json::value> items =
      input->is_array() ? std::span(input->get_array().data(), input->get_array().size())
                        : std::span(input, 1);
  if (items.empty() || items.size() > kMostTexts)
    return InvalidArgument("'input' must have from 1 to ", kMostTexts, " texts");
  std::vector<std::string> texts;
  for (const json::value& item : items) {
    // Such ids come from OpenAI's tokenizer, and would mean other words here.
    if (!item.is_string()) return InvalidArgument(kMust, "; token ids are not supported");
    texts.emplace_back(item.get_string());
  }
  return Tensor::FromValues<std::string>({std::ssize(texts)}, texts);
}

// A shortened vector has length 1 again.
void AppendVector(std::span<const float> whole, size_t width, bool is_base64, std::string& out) {
  std::vector<float> vector(whole.begin(), whole.begin() + width);
  double squares = 0;
  for (const double element : vector) squares += element * element;
  if (width < whole.size() && squares > 0) {
    for (float& element : vector) element = static_cast<float>(element / std::sqrt(squares));
  }
  if (is_base64) {
    const std::string_view bytes(reinterpret_cast<const char*>(vector.data()),
                                 width * sizeof(float));
    absl::StrAppend(&out, "\"", absl::Base64Escape(bytes), "\"");
    return;
  }
  for (char before = '['; const float element : vector)
    AppendFloat(element, out += std::exchange(before, ','));
  out += ']';
}

}  // namespace

json::object OpenAiModel(const ModelStatus& model) {
  const std::shared_ptr<const Version> latest = model.latest();
  return {{"id", model.config.name},
          {"object", "model"},
          {"created", latest != nullptr ? latest->load_time : 0},
          {"owned_by", "runnel"}};
}

Status BindOpenAiModel(HttpCall& call, Fields& request, ModelKind kind) {
  const std::optional<std::string_view> name = request.Text("model");
  request.Demand(name.has_value(), "model", "given");
  RUNNEL_RETURN_IF_ERROR(request.status());
  RUNNEL_RETURN_IF_ERROR(call.Bind({std::string(name.value_or(""))}));
  if (call.version().servable->kind == kind) return OkStatus();
  return InvalidArgument("'", call.version().model, "' is not ",
                         kind == ModelKind::kEmbedder ? "an embedding model" : "a language model");
}

Status ServeModelList(const HttpCallPtr& call) {
  const std::shared_ptr<const Catalog> catalog = call->service.repository.catalog();
  json::array models;
  for (const auto& [name, model] : *catalog) models.push_back(OpenAiModel(model));
  return call->RespondJson(Dump(json::object{{"object", "list"}, {"data", models}}));
}

Status ServeEmbeddings(const HttpCallPtr& call) {
  RUNNEL_ASSIGN_OR_RETURN(const json::value body,
                          ParseObject(std::exchange(call->request().body, {})));
  Fields request(&body, "the body");
  RUNNEL_RETURN_IF_ERROR(BindOpenAiModel(*call, request, ModelKind::kEmbedder));
  Prediction prediction(call->version().servable->signatures[0]);
  const int64_t full = prediction.signature->outputs[0].shape.dim(1);
  const int64_t width = request.Integer("dimensions", 1, full).value_or(full);
  const std::string_view format = request.Text("encoding_format").value_or("float");
  const bool is_base64 = format == "base64";
  request.Demand(is_base64 || format == "float", "encoding_format", "float or base64");
  RUNNEL_RETURN_IF_ERROR(request.status());
  RUNNEL_ASSIGN_OR_RETURN(Tensor texts, ReadTexts(request.Find("input")));
  RUNNEL_RETURN_IF_ERROR(prediction.SetInput(0, std::move(texts)));
  prediction.AddAllOutputs();
  return Predict(call, std::move(prediction), [=](std::span<const Tensor> outputs) {
    std::string out = R"({"object":"list","data":[)";
    int64_t tokens = 0;
    for (int64_t i = 0; const int64_t count : *outputs[1].values<int64_t>()) {
      absl::StrAppend(&out, i > 0 ? "," : "", R"({"object":"embedding","index":)", i,
                      R"(,"embedding":)");
      AppendVector(outputs[0].values<float>()->subspan(i++ * full, full), width, is_base64, out);
      out += '}';
      tokens += count;
    }
    absl::StrAppend(&out, R"(],"model":)", Dump(json::value(call->version().model)),
                    R"(,"usage":{"prompt_tokens":)", tokens, R"(,"total_tokens":)", tokens, "}}");
    return call->RespondJson(std::move(out));
  });
}

}  // namespace runnel::serving::internal
