// What TensorFlow also does is in transcript/. The other tests are of what only Runnel promises.

#include "runnel/c/c_api.h"

#include <sys/mman.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <thread>

#include <gtest/gtest.h>

#include "runnel/cc/models/model.h"
#include "runnel/core/io/messages.h"
#include "runnel/core/proto/graph.pb.h"
#include "runnel/testing/files.h"
#include "runnel/testing/process.h"
#include "runnel/testing/status.h"

namespace runnel {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

constexpr std::string_view kPlaceholder = R"(
  node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } })";

class CApi : public testing::Test {
 protected:
  ~CApi() override {
    TF_DeleteSession(session, status);
    TF_DeleteGraph(graph);
    TF_DeleteStatus(status);
  }

  Status Last() const { return {static_cast<StatusCode>(TF_GetCode(status)), TF_Message(status)}; }

  Status ImportBytes(const std::string& bytes) {
    const TF_Buffer buffer = {bytes.data(), bytes.size(), nullptr};
    TF_GraphImportGraphDef(graph, &buffer, nullptr, status);
    return Last();
  }

  Status Import(std::string_view text) {
    proto::GraphDef message;
    RUNNEL_RETURN_IF_ERROR(ParseTextMessage(text, message));
    return ImportBytes(message.SerializeAsString());
  }

  Status Load(const std::string& folder, const std::vector<const char*>& tags = {"serve"}) {
    session = TF_LoadSessionFromSavedModel(nullptr, nullptr, folder.c_str(), tags.data(),
                                           static_cast<int>(tags.size()), graph, nullptr, status);
    return Last();
  }

  TF_Output Value(const char* name) const { return {TF_GraphOperationByName(graph, name), 0}; }

  StatusOr<Owned<TF_Tensor>> Fetch(TF_Output output, const char* input = nullptr,
                                   TF_Tensor* value = nullptr, const std::string& options = "") {
    if (session == nullptr) session = TF_NewSession(graph, nullptr, status);
    const TF_Output feed = Value(input);
    const TF_Buffer buffer = {options.data(), options.size(), nullptr};
    TF_Tensor* result = nullptr;
    TF_SessionRun(session, &buffer, &feed, &value, input == nullptr ? 0 : 1, &output, &result, 1,
                  nullptr, 0, nullptr, status);
    RUNNEL_RETURN_IF_ERROR(Last());
    return Owned<TF_Tensor>(result, TF_DeleteTensor);
  }

  template <typename T>
  static T& First(const Owned<TF_Tensor>& tensor) {
    return *static_cast<T*>(TF_TensorData(tensor.get()));
  }

  static Owned<TF_Tensor> Scalar(TF_DataType type) {
    return {TF_AllocateTensor(type, nullptr, 0, sizeof(TF_TString)), TF_DeleteTensor};
  }

  TF_Status* const status = TF_NewStatus();
  TF_Graph* const graph = TF_NewGraph();
  TF_Session* session = nullptr;
  const std::string frozen = test::ReadBytes("c/testdata/graph.pb");
};

TEST(Transcript, IsTensorFlows) {
  const test::Process program("c/print_transcript", {});
  EXPECT_EQ(program.Wait(), 0);
  EXPECT_EQ(program.output(), test::ReadBytes("c/transcript/expected.txt"));
}

TEST_F(CApi, ARunDoesNotCopyItsInput) {
  ASSERT_OK(Import(std::string(kPlaceholder) + R"(node { name: "size" op: "Size" input: "x" })"));
  constexpr int64_t kCount = 1 << 20;
  constexpr size_t kBytes = kCount * sizeof(float);
  void* const unreadable = mmap(nullptr, kBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const auto unmap = [](void* data, size_t length, void*) { munmap(data, length); };
  const Owned<TF_Tensor> x(TF_NewTensor(TF_FLOAT, &kCount, 1, unreadable, kBytes, unmap, nullptr),
                           TF_DeleteTensor);
  EXPECT_EQ(First<int32_t>(*Fetch(Value("size"), "x", x.get())), kCount);
}

TEST_F(CApi, WritingAResultChangesNoConstantAndNoVariable) {
  ASSERT_OK(Load("c/testdata/without_signatures", {"train", "cpu"}));
  for (const auto& [name, first] : {std::pair("total", 10.0F), {"total/initial_value", 1.0F}}) {
    First<float>(*Fetch(Value(name))) = -1;
    EXPECT_EQ(First<float>(*Fetch(Value(name))), first);
  }
}

TEST_F(CApi, OnlyARunThatNeedsAMissingOpFails) {
  ASSERT_OK(Import(std::string(kPlaceholder) + R"(
    node { name: "odd" op: "Absent" input: "x" }
    node { name: "y" op: "Neg" input: "odd:1" attr { key: "T" value { type: DT_DOUBLE } } }
    node { name: "z" op: "Neg" input: "x" })"));
  EXPECT_EQ(TF_OperationNumOutputs(Value("odd").oper), 2);
  EXPECT_EQ(TF_OperationOutputType({Value("odd").oper, 1}), TF_DOUBLE);
  const Owned<TF_Tensor> x = Scalar(TF_FLOAT);
  First<float>(x) = 2;
  EXPECT_ERROR(kUnimplemented, "Absent", Fetch(Value("y"), "x", x.get()));
  EXPECT_EQ(First<float>(*Fetch(Value("z"), "x", x.get())), -2);
}

TEST_F(CApi, AnUnsupportedSignatureFailsWhenItIsRun) {
  ASSERT_OK(Load("c/testdata/module"));
  EXPECT_ERROR(kUnimplemented, "WriteFile",
               Fetch(Value("StatefulPartitionedCall_1"), "write_path", Scalar(TF_STRING).get()));
}

TEST_F(CApi, MistakesThatCrashTensorFlowAreErrors) {
  ASSERT_OK(ImportBytes(frozen));
  EXPECT_ERROR(kInvalidArgument, "TF_GraphOperationByName", Fetch(Value("absent")));
  EXPECT_ERROR(kOutOfRange, "no output 1", Fetch({Value("w").oper, 1}));
  EXPECT_ERROR(kInvalidArgument, "null", Fetch(Value("y"), "x", nullptr));
  EXPECT_ERROR(kUnimplemented, "TF_DataType 21", Fetch(Value("y"), "x", Scalar(TF_VARIANT).get()));
  for (const int64_t size : {int64_t{-1}, int64_t{3}, INT64_MAX})
    EXPECT_EQ(TF_AllocateTensor(TF_FLOAT, &size, 1, 8), nullptr);
}

TEST_F(CApi, ADamagedGraphIsRefusedWholeOrCanBeInspected) {
  EXPECT_ERROR(kInvalidArgument, "no node named 'a'", Import(R"(node { name: "b" input: "a" })"));
  EXPECT_ERROR(kInvalidArgument, "ONNX", ImportBytes("\x08\x0A\x3A\x02\x0A"));
  int imported = 0;
  for (size_t place = 0; place < frozen.size(); place += 7) {
    std::string bytes = frozen;
    bytes[place] ^= 3;
    const Owned<TF_Graph> damaged(TF_NewGraph(), TF_DeleteGraph);
    const TF_Buffer buffer = {bytes.data(), bytes.size(), nullptr};
    TF_GraphImportGraphDef(damaged.get(), &buffer, nullptr, status);
    const bool is_imported = Last().ok();
    imported += is_imported ? 1 : 0;
    size_t position = 0;
    while (TF_Operation* oper = TF_GraphNextOperation(damaged.get(), &position)) {
      TF_OperationInputType({oper, 0});
      TF_OperationOutputType({oper, 0});
      TF_GraphGetTensorNumDims(damaged.get(), {oper, 0}, status);
    }
    EXPECT_EQ(position > 0, is_imported);
  }
  EXPECT_GT(imported, 0);
}

TEST_F(CApi, GivesListsOfFloatsAndOfShapes) {
  ASSERT_OK(Import(R"(node { name: "n" op: "Absent"
    attr { key: "floats" value { list { f: [0.5, 2] } } }
    attr { key: "shapes" value { list { shape { unknown_rank: true } shape { dim { size: 4 } } } } }
  })"));
  std::array<float, 2> floats = {};
  TF_OperationGetAttrFloatList(Value("n").oper, "floats", floats.data(), 2, status);
  EXPECT_EQ(floats, (std::array{0.5F, 2.0F}));
  std::array<int64_t*, 2> dims = {};
  std::array<int, 2> ranks = {};
  int64_t storage = 0;
  TF_OperationGetAttrShapeList(Value("n").oper, "shapes", dims.data(), ranks.data(), 2, &storage, 1,
                               status);
  EXPECT_EQ(ranks, (std::array{-1, 1}));
  EXPECT_EQ(dims[1], &storage);
  EXPECT_EQ(storage, 4);
}

TEST_F(CApi, ATimeoutEndsAnEndlessLoop) {
  ASSERT_OK(ImportBytes(frozen));
  const Owned<TF_Tensor> start = Scalar(TF_INT32);
  First<int32_t>(start) = 0;
  EXPECT_ERROR(kDeadlineExceeded, "", Fetch(Value("doubled"), "start", start.get(), "\x10\x05"));
}

TEST_F(CApi, AGraphReadsOnlyTheFoldersThatTheEnvironmentNames) {
  ASSERT_OK(Import(R"(
    node { name: "prefix" op: "Placeholder" attr { key: "dtype" value { type: DT_STRING } } }
    node { name: "name" op: "Const" attr { key: "dtype" value { type: DT_STRING } } attr {
      key: "value" value { tensor { dtype: DT_STRING tensor_shape { dim { size: 1 } }
                                    string_val: "total" } } } }
    node { name: "slice" op: "Const" attr { key: "dtype" value { type: DT_STRING } } attr {
      key: "value" value { tensor { dtype: DT_STRING tensor_shape { dim { size: 1 } }
                                    string_val: "" } } } }
    node { name: "read" op: "RestoreV2" input: ["prefix", "name", "slice"]
           attr { key: "dtypes" value { list { type: DT_FLOAT } } } })"));
  const std::string folder = test::NewFolder();
  for (const char* file : {"/variables.index", "/variables.data-00000-of-00001"}) {
    test::WriteBytes(
        folder + file,
        test::ReadBytes(std::string("c/testdata/without_signatures/variables") + file));
  }
  const std::string path = folder + "/variables";
  const Owned<TF_Tensor> prefix = Scalar(TF_STRING);
  TF_StringAssignView(&First<TF_TString>(prefix), path.data(), path.size());
  EXPECT_ERROR(kPermissionDenied, "RUNNEL_READABLE_FOLDERS",
               Fetch(Value("read"), "prefix", prefix.get()));
  TF_DeleteSession(std::exchange(session, nullptr), status);
  setenv("RUNNEL_READABLE_FOLDERS", ("/absent:" + folder).c_str(), /*overwrite=*/1);
  EXPECT_EQ(First<float>(*Fetch(Value("read"), "prefix", prefix.get())), 10);
  unsetenv("RUNNEL_READABLE_FOLDERS");
}

TEST_F(CApi, ReadFileInAGraphKeepsToThoseFoldersAndReadsAfresh) {
  ASSERT_OK(Import(R"(
    node { name: "path" op: "Placeholder" attr { key: "dtype" value { type: DT_STRING } } }
    node { name: "read" op: "ReadFile" input: "path" })"));
  const std::string folder = test::NewFolder();
  const auto read = [&](const std::string& path) -> StatusOr<std::string> {
    const Owned<TF_Tensor> name = Scalar(TF_STRING);
    TF_StringAssignView(&First<TF_TString>(name), path.data(), path.size());
    RUNNEL_ASSIGN_OR_RETURN(const auto result, Fetch(Value("read"), "path", name.get()));
    return TF_StringGetDataPointer(&First<TF_TString>(result));
  };
  setenv("RUNNEL_READABLE_FOLDERS", folder.c_str(), /*overwrite=*/1);
  for (const char* text : {"first", "second"}) {
    test::WriteBytes(folder + "/note", text);
    EXPECT_EQ(*read(folder + "/note"), text);
  }
  EXPECT_ERROR(kPermissionDenied, "RUNNEL_READABLE_FOLDERS", read("c/testdata/photo.jpg"));
  unsetenv("RUNNEL_READABLE_FOLDERS");
}

TEST_F(CApi, ThreadsShareASession) {
  ASSERT_OK(ImportBytes(frozen));
  session = TF_NewSession(graph, nullptr, status);
  const TF_Output feed = Value("start");
  const TF_Output fetch = Value("doubled");
  const auto run = [&](int32_t start, int32_t expected) {
    const Owned<TF_Status> own(TF_NewStatus(), TF_DeleteStatus);
    const Owned<TF_Tensor> value = Scalar(TF_INT32);
    First<int32_t>(value) = start;
    for (int i = 0; i < 200; ++i) {
      TF_Tensor* const input = value.get();
      TF_Tensor* result = nullptr;
      TF_SessionRun(session, nullptr, &feed, &input, 1, &fetch, &result, 1, nullptr, 0, nullptr,
                    own.get());
      ASSERT_EQ(TF_GetCode(own.get()), TF_OK);
      EXPECT_EQ(First<int32_t>({result, TF_DeleteTensor}), expected);
    }
  };
  const std::jthread other(run, 1, 128);
  run(3, 192);
}

TEST_F(CApi, AKerasFileGetsTheLineThatExportsIt) {
  const std::string folder = test::NewFolder();
  for (const auto& [name, bytes] : {std::pair("/a.h5", "\x89HDF\r\n\x1A\n"),
                                    {"/a.keras", "PK\3\4metadata.json{\"keras_version\""}}) {
    const std::string path = folder + name;
    test::WriteBytes(path, bytes);
    const std::string line = "keras.models.load_model(\"" + path + "\", compile=False).export(";
    EXPECT_ERROR(kInvalidArgument, line, Load(path));
    EXPECT_ERROR(kInvalidArgument, line, models::Model::Load(path));
  }
}

}  // namespace
}  // namespace runnel
