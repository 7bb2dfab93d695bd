#include "runnel/serving/tests/test_server.h"
#include "runnel/testing/graphs.h"

namespace runnel::test {
namespace {

TEST(TensorFlowRest, PredictsByRowsAndByColumns) {
  const TestServer server;
  const std::pair<const char*, const char*> cases[] = {
      {R"({"instances":[[1,2.5],[3,4]]})", R"({"predictions":[[2.0,5.0],[6.0,8.0]]})"},
      {R"({"instances":[{"x":[1,2]}]})", R"({"predictions":[[2.0,4.0]]})"},
      {R"({"inputs":[[NaN,-Infinity]]})", R"({"outputs":[[NaN,-Infinity]]})"},
      {"\xEF\xBB\xBF{\"inputs\":{\"x\":[[0.05,1e-3]]}}\r\n", R"({"outputs":[[0.1,0.002]]})"},
      {R"({"signature_name":"mixed","instances":[{"n":9007199254740993,"s":"é\""}]})",
       R"({"predictions":[{"next":9007199254740994,"same":"é\"","same_bytes":{"b64":"w6ki"}}]})"},
      {R"({"signature_name":"mixed","inputs":{"n":[1],"s":[{"b64":"/w=="}]}})",
       R"({"outputs":{"next":[2],"same":[{"b64":"/w=="}],"same_bytes":[{"b64":"/w=="}]}})"},
      {R"({"signature_name":"count","inputs":3})", R"({"outputs":3})"}};
  for (const auto& [request, answer] : cases) EXPECT_EQ(server.Ask(kPredict, request).body, answer);
}

TEST(TensorFlowRest, NamesWhatIsWrongWithARequest) {
  const TestServer server;
  const std::pair<std::string, const char*> cases[] = {
      {R"({"instances":[[1,2])", "not JSON"},
      {"[1]", "must be a JSON object"},
      {"{}", "either 'instances' or 'inputs'"},
      {R"({"instances":[]})", "one or more"},
      {R"({"instances":[[1,2],[3]]})", "ragged"},
      {R"({"instances":[[1,2,3]]})", "input 'x' must be"},
      {R"({"instances":[[1,"2"]]})", "element 1, a string"},
      {R"({"instances":[[1,1e39]]})", "element 1, the number"},
      {R"({"instances":[[1,null]]})", "element 1, null"},
      {R"({"inputs":{"z":1}})", "the inputs are: x"},
      {R"({"signature_name":"other","inputs":1})", "the signatures are: centered,"},
      {R"({"signature_name":"lookup","inputs":[1.5]})", "the number 1.5"},
      {R"({"signature_name":"lookup","inputs":[4294967296]})", "is no int32"},
      {R"({"signature_name":"mixed","inputs":{"s":["a"]}})", "'n'"},
      {R"({"signature_name":"mixed","instances":[1]})", "by name"},
      {R"({"signature_name":"mixed","instances":[{"n":1,"s":"a"},{"n":1}]})", "instance 1"},
      {R"({"inputs":)" + std::string(100'000, '['), "nested more than 40"}};
  HttpClient client(server->http_port());
  for (const auto& [request, message] : cases) {
    const HttpAnswer answer = client.Ask(kPredict, request);
    EXPECT_TRUE(answer.Is(400, message));
    EXPECT_TRUE(answer.Json().at("error").is_string());
  }
  EXPECT_TRUE(client.Ask("/v1/models/n:predict", "{}").Is(404, "the models are: m"));
  EXPECT_TRUE(client.Ask("/v1/models/m/versions/2:predict", "{}").Is(404, "version 2"));
  EXPECT_TRUE(client.Ask("/v1/models/m:guess", "{}").Is(400, ":classify"));
  EXPECT_TRUE(client.Ask(kPredict, R"({"inputs":[[1,2]]})").Is(200));
}

TEST(TensorFlowRest, ClassifiesAndRegressesExamples) {
  const TestServer server;
  const std::string examples = R"(,"context":{"a":0.5},"examples":[{"b":[1.0]},{}]})";
  EXPECT_EQ(server.Ask("/v1/models/m:regress", R"({"signature_name":"regress")" + examples).body,
            R"({"results":[1.5,0.5]})");
  EXPECT_EQ(server.Ask("/v1/models/m:classify", R"({"signature_name":"classify")" + examples).body,
            R"({"results":[[["up",1.5],["down",-1.5]],[["up",0.5],["down",-0.5]]]})");
  EXPECT_TRUE(server.Ask("/v1/models/m:classify", R"({"signature_name":"regress")" + examples)
                  .Is(400, "is not for tensorflow/serving/classify"));
}

TEST(TensorFlowRest, GivesStatusAndMetadata) {
  const TestServer server;
  EXPECT_EQ(server.Ask("/v1/models/m").body,
            R"({"model_version_status":[{"version":"1","state":"AVAILABLE",)"
            R"("status":{"error_code":"OK","error_message":""}}]})");
  const boost::json::value metadata = server.Ask("/v1/models/m/versions/1/metadata").Json();
  const auto& signatures = metadata.at_pointer("/metadata/signature_def/signature_def");
  EXPECT_EQ(metadata.at_pointer("/model_spec/version"), "1");
  EXPECT_EQ(signatures.at_pointer("/serving_default/inputs/x/dtype"), "DT_FLOAT");
  EXPECT_EQ(signatures.at_pointer("/serving_default/outputs/y/tensor_shape/dim/0/size"), "-1");
  EXPECT_EQ(signatures.at_pointer("/regress/method_name"), "tensorflow/serving/regress");
}

TEST(TensorFlowRest, ServesTreesByColumnWithMissingValues) {
  const TestServer server({.models = {{"m", SizeClassifier()}}});
  const auto class_of = [&](const std::string& row) {
    return server.Ask(kPredict, R"({"instances":[)" + row + "]}")
        .Json()
        .at_pointer("/predictions/0/classes");
  };
  EXPECT_EQ(class_of(R"({"size":1,"colour":"blue"})"), "low");
  EXPECT_EQ(class_of(R"({"size":null,"colour":"red"})"), "high");
  EXPECT_EQ(class_of(R"({"size":8,"colour":"a new one"})"), "high");
  EXPECT_TRUE(server.Ask(kPredict, R"({"instances":[{"colour":"red"}]})").Is(400, "'size'"));
}

TEST(TensorFlowRest, ServesAnotherLibrarysTreesFromAMatrix) {
  const std::string path = "trees/import/testdata/xgboost_codes.ubj";
  const TestServer server({.models = {{"m", path}}});
  const std::vector<double> row = {-0.4, 0, 0, 50, 100, 2};
  const trees::TreeModel model = *trees::TreeModel::Load(path);
  trees::Table table;
  for (size_t i = 0; i < row.size(); ++i)
    table.columns.push_back(trees::Column::OfDoubles(model.features()[i].name, {row[i]}));
  const boost::json::value answer =
      server.Ask(kPredict, R"({"instances":[[-0.4,0,0,50,100,2]]})").Json();
  const char* const first = model.classes().empty() ? "/predictions/0" : "/predictions/0/logits/0";
  const trees::Predictions expected = *model.Predict(table);
  EXPECT_NEAR(answer.at_pointer(first).as_double(),
              Numbers(model.classes().empty() ? expected.values : expected.logits)[0], 1e-6);
}

}  // namespace
}  // namespace runnel::test
