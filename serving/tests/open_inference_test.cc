#include "runnel/serving/tests/test_server.h"
#include "runnel/testing/onnx_text.h"

namespace runnel::test {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

constexpr const char* kInfer = "/v2/models/m/infer";

HttpAnswer AskInBinary(const TestServer& server, const std::string& json,
                       const std::string& bytes) {
  return server.Ask(kInfer, json + bytes,
                    "Inference-Header-Content-Length: " + std::to_string(json.size()) + "\r\n");
}

std::string BytesOf(const std::vector<float>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(float)};
}

TEST(OpenInference, DescribesItselfAndItsModels) {
  const TestServer server;
  EXPECT_TRUE(server.Ask("/v2").Is(200, "binary_tensor_data"));
  for (const char* path : {"health/live", "health/ready", "models/m/versions/1/ready"})
    EXPECT_TRUE(server.Ask("/v2/"s + path).Is(200, "true"));
  EXPECT_TRUE(server.Ask("/v2/models/m/versions/2/ready").Is(400, "false"));
  EXPECT_TRUE(server.Ask("/v2/models/n").Is(404, "error"));
  EXPECT_EQ(server.Ask("/v2/models/m").body,
            R"({"name":"m","versions":["1"],"platform":"tensorflow_savedmodel",)"
            R"("inputs":[{"name":"x","datatype":"FP32","shape":[-1,2]}],)"
            R"("outputs":[{"name":"y","datatype":"FP32","shape":[-1,2]}]})");
}

TEST(OpenInference, TakesFlatOrNestedData) {
  const std::string path = OnnxFile(R"(
      node { op_type: "Neg" input: "x" output: "y" }
      input { name: "x" type { tensor_type { elem_type: 10 } } }
      output { name: "y" type { tensor_type { elem_type: 10 } } })");
  const TestServer server({.models = {{"m", path}}});
  for (const std::string data : {"[1,2.5]", "[[1],[2.5]]"}) {
    const std::string input = R"({"name":"x","datatype":"FP16","shape":[2,1],"data":)" + data;
    EXPECT_EQ(server.Ask(kInfer, R"({"id":"7","inputs":[)" + input + "}]}").body,
              R"({"model_name":"m","model_version":"1","id":"7","outputs":[)"
              R"({"name":"y","datatype":"FP16","shape":[2,1],"data":[-1.0,-2.5]}]})");
  }
}

TEST(OpenInference, TakesAndGivesBinaryTensors) {
  const TestServer server;
  const std::string texts = "\1\0\0\0\xFF\0\0\0\0"s;
  const HttpAnswer answer = AskInBinary(server, R"({"parameters":{"signature_name":"mixed"},
      "inputs":[{"name":"s","datatype":"BYTES","shape":[2],"parameters":{"binary_data_size":9}},
                {"name":"n","datatype":"INT64","shape":[2],"data":[1,2]}],
      "outputs":[{"name":"same","parameters":{"binary_data":true}},{"name":"next"}]})",
                                        texts);
  const std::string json =
      R"({"model_name":"m","model_version":"1","outputs":[)"
      R"({"name":"same","datatype":"BYTES","shape":[2],"parameters":{"binary_data_size":9}},)"
      R"({"name":"next","datatype":"INT64","shape":[2],"data":[2,3]}]})";
  EXPECT_EQ(answer.body, json + texts);
  EXPECT_THAT(answer.head, HasSubstr("Header-Content-Length: " + std::to_string(json.size())));
  EXPECT_THAT(AskInBinary(server, "", BytesOf({1, 2, 3, 4})).body,
              testing::EndsWith(BytesOf({2, 4, 6, 8})));
}

TEST(OpenInference, NamesWhatIsWrongWithARequest) {
  const TestServer server;
  const auto ask = [&](const std::string& input, const std::string& bytes = "") {
    return AskInBinary(server, R"({"inputs":[{"name":"x",)" + input + "}]}", bytes);
  };
  const std::string floats = R"("datatype":"FP32",)";
  const std::string of_8_bytes = R"(,"parameters":{"binary_data_size":8})";
  EXPECT_TRUE(ask(R"("datatype":"FP8")").Is(400, "'datatype'"));
  EXPECT_TRUE(ask(R"("datatype":"INT8","shape":[1,2],"data":[1,2])").Is(400, "but is int8"));
  EXPECT_TRUE(ask(floats + R"("shape":[-1,2],"data":[1,2])").Is(400, "'shape'"));
  EXPECT_TRUE(ask(floats + R"("shape":[1000000000,2],"data":[1,2])").Is(400, "'data' has"));
  EXPECT_TRUE(ask(floats + R"("shape":[2,2])" + of_8_bytes, BytesOf({1, 2})).Is(400, "8 bytes"));
  EXPECT_TRUE(ask(floats + R"("shape":[1,2])" + of_8_bytes, BytesOf({1})).Is(400, "data_size"));
  EXPECT_TRUE(ask(floats + R"("shape":[1,2])" + of_8_bytes, BytesOf({1, 2, 3})).Is(400, "left"));
  EXPECT_TRUE(ask(R"("datatype":"BYTES","shape":[1])" + of_8_bytes, "\xFF\xFF\xFF\xFF....")
                  .Is(400, "8 bytes"));
  EXPECT_TRUE(server.Ask(kInfer, "{}", "Inference-Header-Content-Length: 3\r\n").Is(400, "most"));
}

}  // namespace
}  // namespace runnel::test
