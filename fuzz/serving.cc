// The input is what a client sends on an HTTP connection to a model server. If it has a second
// part, the first is the name of a gRPC method, and the second its request.

#include <chrono>
#include <future>

#include <absl/strings/str_cat.h>
#include <google/protobuf/text_format.h>

#include "runnel/adapters/http/messages.h"
#include "runnel/core/proto/serving.pb.h"
#include "runnel/fuzz/target.h"
#include "runnel/serving/models/loaders.h"
#include "runnel/serving/protocols/router.h"
#include "runnel/serving/protocols/tf_grpc.h"
#include "runnel/serving/tests/models.h"

namespace runnel::fuzz {
namespace {

namespace internal = serving::internal;
using http_plugin::RequestReader;

struct Server {
  Server() { repository.SetModels(options.models).IgnoreError(); }

  const serving::ModelServerOptions options = {.models = {{"m", test::Sampler()},
                                                          {"t", test::SizeClassifier()},
                                                          {"w", test::TinyLanguageModel()},
                                                          {"e", test::TinyEmbedder()}},
                                               .max_body_bytes = 1 << 16,
                                               .poll_interval = kForever,
                                               .session = {.threads = 1, .use_plugins = false},
                                               .log = [](const std::string&) {}};
  internal::Metrics metrics;
  internal::Repository repository{
      options,
      {internal::IsOneModel,
       [this](const std::string& path) { return internal::LoadServable(path, options); }},
      metrics};
  internal::Service service = {options, repository, metrics};
  internal::Router router{service, /*is_private=*/true};
};

// Whether a call succeeded. Its client leaves if that takes long, as a request may ask.
struct Outcome {
  bool Await() {
    std::future<bool> answer = succeeded.get_future();
    if (answer.wait_for(std::chrono::seconds(1)) != std::future_status::ready)
      leaving.request_stop();
    return answer.get();
  }

  std::promise<bool> succeeded;
  std::stop_source leaving;
};

struct Exchange final : http_plugin::Exchange, Outcome {
  http_plugin::Request& request() override { return asked; }
  std::stop_token cancellation() const override { return leaving.get_token(); }
  void Send(const http_plugin::Response& part, bool is_last) override {
    http_plugin::Serialize(part, {}, /*is_first=*/true, is_last);
    if (is_last) succeeded.set_value(part.status == 200);
  }
  void Defer(std::function<void()> work) override { work(); }

  http_plugin::Request asked;
};

bool RunHttp(Server& server, std::string_view bytes) {
  RequestReader reader(server.options.max_body_bytes);
  if (reader.Read(bytes) != RequestReader::Event::kHead || server.router.Screen(reader.request()))
    return false;
  if (reader.Read(bytes) != RequestReader::Event::kWhole) return false;
  const auto exchange = std::make_shared<Exchange>();
  exchange->asked = reader.request();
  // With no length, the rest is the body. Otherwise a change of its size would rarely get through.
  if (exchange->asked.body.empty()) exchange->asked.body = bytes;
  server.router.Handle(exchange);
  return exchange->Await();
}

bool RunGrpc(Server& server, const std::string& method, const std::string& request) {
  const auto outcome = std::make_shared<Outcome>();
  internal::ServeGrpc(
      server.service,
      {"/tensorflow.serving." + method, request, outcome->leaving.get_token(),
       [outcome](int code, const std::string&) { outcome->succeeded.set_value(code == 0); }});
  return outcome->Await();
}

bool Run(std::string_view input) {
  static Server& server = *new Server;
  const auto [first, second] = PartsOf(input);
  return second.empty() ? RunHttp(server, first) : RunGrpc(server, first, second);
}

std::string Post(std::string_view path, std::string_view body, std::string_view headers = "") {
  return absl::StrCat("POST ", path, " HTTP/1.1\r\nHost: localhost\r\n", headers, "\r\n", body);
}

template <typename Message>
std::string Grpc(std::string_view method, const std::string& text) {
  Message message;
  std::ignore = google::protobuf::TextFormat::ParseFromString(text, &message);
  return absl::StrCat("PredictionService/", method, kSeparator, message.SerializeAsString());
}

std::vector<std::string> Seeds() {
  const std::string binary =
      R"({"parameters":{"signature_name":"mixed","binary_data_output":true},"inputs":[)"
      R"({"name":"s","datatype":"BYTES","shape":[1],"parameters":{"binary_data_size":5}},)"
      R"({"name":"n","datatype":"INT64","shape":[1],"data":[1]}],"outputs":[{"name":"same"}]})";
  return {
      "GET /v1/models/m/versions/1/metadata HTTP/1.1\r\nSec-Fetch-Site: none\r\n\r\n",
      "HEAD /v2/models/t?a=b HTTP/1.0\r\nConnection: keep-alive\r\n\r\n",
      Post("/v1/models/m:predict", "14\r\n{\"inputs\":[[1,NaN]]}\r\n0\r\n\r\n",
           "Transfer-Encoding: chunked\r\n"),
      Post(
          "/v1/models/m:predict",
          R"({"signature_name":"mixed","instances":[{"n":1,"s":{"b64":"/w=="}},{"n":2,"s":"é"}]})"),
      Post("/v1/models/t:predict", R"({"inputs":{"size":[1.5,null],"colour":["red",7]}})"),
      Post("/v1/models/t:predict", R"({"instances":[[1.5,2]]})", "Content-Length: 23\r\n"),
      Post("/v1/models/m:classify",
           R"({"signature_name":"classify","context":{"a":0.5},"examples":[{"b":[1.0],"c":"d"}]})"),
      Post("/v2/models/m/infer", binary + std::string("\1\0\0\0a", 5),
           absl::StrCat("Inference-Header-Content-Length: ", binary.size(), "\r\n")),
      Post("/v2/models/m/infer", "12345678", "Inference-Header-Content-Length: 0\r\n"),
      Post("/v1/embeddings",
           R"({"model":"e","input":["a b","c"],"dimensions":4,"encoding_format":"base64"})"),
      Post("/v1/completions",
           R"({"model":"w","prompt":[[4,5],"a"],"n":2,"echo":true,"stop":["ab"],"max_tokens":3})"),
      Post("/v1/chat/completions",
           R"({"model":"w","messages":[{"role":"user","content":[{"text":"a"}]}],"top_p":0.5,)"
           R"("max_tokens":3,"stream":true,"stream_options":{"include_usage":true}})"),
      Grpc<proto::PredictRequest>(
          "Predict",
          "model_spec { name: 'm' version { value: 1 } } output_filter: 'y' inputs { key: 'x' "
          "value "
          "{ dtype: DT_FLOAT float_val: 3 tensor_shape { dim { size: 1 } dim { size: 2 } } } }"),
      Grpc<proto::MultiInferenceRequest>(
          "MultiInference",
          "tasks { model_spec { name: 'm' signature_name: 'classify' } method_name: "
          "'tensorflow/serving/classify' } input { example_list { examples: '' } }"),
      Grpc<proto::ModelRequest>("GetModelMetadata",
                                "model_spec { name: 'm' } metadata_field: 'signature_def'")};
}

}  // namespace

Target Serving() { return {"serving", Run, Seeds}; }

}  // namespace runnel::fuzz
