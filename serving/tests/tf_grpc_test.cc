// Field numbers are checked against the real client by tools/oracle/serving/clients.py.

#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

#include <future>

#include <google/protobuf/text_format.h>

#include "runnel/core/proto/example.pb.h"
#include "runnel/core/proto/serving.pb.h"
#include "runnel/serving/tests/test_server.h"

namespace runnel::test {
namespace {

using testing::HasSubstr;

template <typename Message>
std::string Serialized(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message));
  return message.SerializeAsString();
}

template <typename Message>
Message Parsed(const StatusOr<std::string>& bytes) {
  Message message;
  EXPECT_TRUE(bytes.ok() && message.ParseFromString(*bytes)) << bytes.status();
  return message;
}

class Client {
 public:
  explicit Client(const TestServer& server, const std::string& certificate = "")
      : stub_(grpc::CreateChannel("ipv4:127.0.0.1:" + std::to_string(server->grpc_port()),
                                  certificate.empty()
                                      ? grpc::InsecureChannelCredentials()
                                      : grpc::SslCredentials({ReadBytes(certificate), "", ""}))) {}

  StatusOr<std::string> Call(const std::string& method, const std::string& request,
                             grpc::ClientContext* given = nullptr) {
    grpc::ClientContext own;
    grpc::ClientContext& context = given != nullptr ? *given : own;
    if (!key.empty()) context.AddMetadata("authorization", "Bearer " + key);
    grpc::Slice slice(request);
    const grpc::ByteBuffer sent(&slice, 1);
    grpc::ByteBuffer received;
    std::promise<grpc::Status> ended;
    stub_.UnaryCall(&context, "/tensorflow.serving." + method, {}, &sent, &received,
                    [&](const grpc::Status& status) { ended.set_value(status); });
    const grpc::Status status = ended.get_future().get();
    if (!status.ok())
      return Status(static_cast<StatusCode>(status.error_code()), status.error_message());
    EXPECT_TRUE(received.DumpToSingleSlice(&slice).ok());
    return std::string(slice.begin(), slice.end());
  }

  StatusOr<std::string> Predict(const std::string& text) {
    return Call("PredictionService/Predict", Serialized<proto::PredictRequest>(text));
  }

  std::string key;

 private:
  grpc::GenericStub stub_;
};

std::string Doubling(const std::string& model, int64_t rows) {
  return "model_spec { name: '" + model + "' } inputs { key: 'x' value { dtype: DT_FLOAT " +
         "float_val: 3 tensor_shape { dim { size: " + std::to_string(rows) +
         " } dim { size: 2 }}}}";
}

TEST(TensorFlowGrpc, Predicts) {
  const TestServer server({.grpc_port = 0});
  Client client(server);
  const auto response = Parsed<proto::PredictResponse>(client.Predict(Doubling("m", 1)));
  ASSERT_EQ(response.outputs_size(), 1);
  EXPECT_THAT(response.outputs(0).value().float_val(), testing::ElementsAre(6, 6));
  EXPECT_EQ(response.model_spec().version().value(), 1);
  EXPECT_ERROR(kNotFound, "the models are: m", client.Predict(Doubling("n", 1)));
  EXPECT_ERROR(kInvalidArgument, "input 'x'", client.Predict(Doubling("m", 1'000'000'000)));
  EXPECT_ERROR(kInvalidArgument, "'z'", client.Predict(Doubling("m", 1) + "output_filter: 'z'"));
  EXPECT_ERROR(kInvalidArgument, "request", client.Call("PredictionService/Predict", "\xFF"));
  EXPECT_ERROR(kUnimplemented, "Guess", client.Call("PredictionService/Guess", ""));
}

TEST(TensorFlowGrpc, ClassifiesRegressesAndDescribes) {
  const TestServer server({.grpc_port = 0});
  Client client(server);
  proto::MultiInferenceRequest request;
  request.mutable_input()->mutable_example_list()->add_examples(Serialized<proto::Example>(
      "features { feature { key: 'a' value { float_list { value: 4 } } } }"));
  for (const std::string name : {"classify", "regress"}) {
    proto::MultiInferenceRequest::Task& task = *request.add_tasks();
    task.mutable_model_spec()->set_name("m");
    task.mutable_model_spec()->set_signature_name(name);
    task.set_method_name("tensorflow/serving/" + name);
  }
  const auto response = Parsed<proto::MultiInferenceResponse>(
      client.Call("PredictionService/MultiInference", request.SerializeAsString()));
  ASSERT_EQ(response.results_size(), 2);
  EXPECT_EQ(
      response.results(0).classification_result(),
      Serialized<proto::ClassificationResult>("classifications { classes { label: 'up' score: "
                                              "4 } classes { label: 'down' score: -4 } }"));
  EXPECT_EQ(response.results(1).regression_result(),
            Serialized<proto::RegressionResult>("regressions { value: 4 }"));

  const std::string about =
      Serialized<proto::ModelRequest>("model_spec { name: 'm' } metadata_field: 'signature_def'");
  EXPECT_THAT(*client.Call("PredictionService/GetModelMetadata", about), HasSubstr("centered"));
  EXPECT_EQ(*client.Call("ModelService/GetModelStatus", about),
            Serialized<proto::GetModelStatusResponse>(
                "model_version_status { version: 1 state: 30 status {} }"));
}

TEST(TensorFlowGrpc, CancelsTheWorkOfAClientThatLeaves) {
  const TestServer server({.grpc_port = 0});
  grpc::ClientContext context;
  const std::jthread leaving([&] {
    EXPECT_TRUE(server.Reports(R"(runnel_batch_size_count{model="m"} 1)"));
    context.TryCancel();
  });
  const std::string endless = Serialized<proto::PredictRequest>(
      "model_spec { name: 'm' signature_name: 'count' } "
      "inputs { key: 'n' value { dtype: DT_INT64 int64_val: 1000000000000000 } }");
  Client client(server);
  EXPECT_ERROR(kCancelled, "", client.Call("PredictionService/Predict", endless, &context));
  EXPECT_OK(client.Predict(Doubling("m", 1)));
}

TEST(TensorFlowGrpc, CanNeedAKeyAndTls) {
  const TlsFiles files = NewTlsFiles();
  const TestServer server({.grpc_port = 0,
                           .api_key = "secret",
                           .tls_certificate = files.certificate,
                           .tls_key = files.key});
  Client client(server, files.certificate);
  EXPECT_ERROR(kUnauthenticated, "Bearer", client.Predict(Doubling("m", 1)));
  client.key = "secret";
  EXPECT_OK(client.Predict(Doubling("m", 1)));
  EXPECT_ERROR(kUnavailable, "", Client(server).Predict(Doubling("m", 1)));
}

TEST(ServeCommand, TakesTensorFlowServingsFlags) {
  const std::string folder = NewFolder();
  WriteScaler(folder + "/7", 7);
  const Process process("cli/runnel", {"serve", "--model_name=m", "--model_base_path=" + folder,
                                       "--port=0", "--http-port=0", "--enable_batching=true"});
  EXPECT_TRUE(HttpClient(HttpPortOf(process)).Ask("/v1/models/m").Is(200, R"("version":"7")"));
  EXPECT_TRUE(process.Prints("serving gRPC at 127.0.0.1:"));
}

}  // namespace
}  // namespace runnel::test
