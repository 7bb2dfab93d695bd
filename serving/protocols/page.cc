// The page at /, and the figures that it shows.

#include "runnel/core/base/errors.h"
#include "runnel/serving/page/files.h"
#include "runnel/serving/protocols/http_call.h"

namespace runnel::serving::internal {
namespace {

json::array SpecsOf(std::span<const TensorSpec> specs) {
  json::array described;
  for (const TensorSpec& spec : specs) {
    const std::span<const int64_t> dims = spec.shape.dims();
    json::object each = {{"name", AsUtf8(spec.name)}, {"dtype", DTypeName(spec.dtype)}};
    if (spec.shape.has_rank()) each["shape"] = json::array(dims.begin(), dims.end());
    described.push_back(std::move(each));
  }
  return described;
}

json::object StatusOf(const ModelStatus& model) {
  json::array versions;
  for (const auto& [number, status] : model.versions) {
    json::array labels;
    for (const auto& [label, labelled] : model.config.labels) {
      if (labelled == number) labels.emplace_back(AsUtf8(label));
    }
    versions.push_back(json::object{{"number", absl::StrCat(number)},
                                    {"state", status.state_name()},
                                    {"labels", labels},
                                    {"error", AsUtf8(status.error.message())}});
  }
  const Totals totals = model.metrics->totals();
  json::object described = {{"name", model.config.name},
                            {"versions", versions},
                            {"totals", json::object{{"requests", totals.requests},
                                                    {"errors", totals.errors},
                                                    {"seconds", totals.seconds},
                                                    {"queue_seconds", totals.queue_seconds},
                                                    {"queued", totals.queued},
                                                    {"batches", totals.batches},
                                                    {"batched_rows", totals.batched_rows},
                                                    {"tokens", totals.tokens},
                                                    {"waiting", totals.waiting}}}};
  const std::shared_ptr<const Version> latest = model.latest();
  if (latest == nullptr) return described;
  described["platform"] = latest->servable->platform;
  json::array& signatures = described["signatures"].emplace_array();
  for (const SignatureSpec& signature : latest->servable->signatures) {
    signatures.push_back(json::object{{"name", AsUtf8(signature.name)},
                                      {"inputs", SpecsOf(signature.inputs)},
                                      {"outputs", SpecsOf(signature.outputs)},
                                      {"unbatched", AsUtf8(signature.batching.message())}});
  }
  return described;
}

}  // namespace

Status ServePage(const HttpCallPtr& call, std::string_view name) {
  const auto respond = [&](const char* type, std::string_view body) {
    call->Respond(
        {200,
         {{"Content-Type", absl::StrCat(type, "; charset=utf-8")},
          {"Content-Security-Policy",
           "default-src 'self'; img-src data:; form-action 'none'; frame-ancestors 'none'"},
          {"X-Content-Type-Options", "nosniff"},
          {"Cache-Control", "no-cache"}},
         std::string(body)});
    return OkStatus();
  };
  if (name.empty()) return respond("text/html", kPageHtml);
  if (name == "page.js") return respond("text/javascript", kPageJs);
  if (name == "page.css") return respond("text/css", kPageCss);
  if (name != "status") return NoSuchRoute(call->request());
  const std::shared_ptr<const Catalog> catalog = call->service.repository.catalog();
  json::array models;
  for (const auto& each : *catalog) models.push_back(StatusOf(each.second));
  return respond("application/json", Dump(json::object{{"models", models}}));
}

}  // namespace runnel::serving::internal
