// Loads what tools/oracle/write_models.py saved.

#include <filesystem>
#include <thread>

#include "runnel/core/io/npy/npy.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

namespace fs = std::filesystem;
using test::Holds;

std::string Sample(const std::string& name) { return "cc/models/testdata/" + name; }

std::string CopyOf(const std::string& name) {
  const std::string folder = test::NewFolder();
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(Sample(name))) {
    const fs::path copy = folder / entry.path().lexically_relative(Sample(name));
    if (entry.is_directory()) fs::create_directory(copy);
    if (!entry.is_directory()) test::WriteBytes(copy, test::ReadBytes(entry.path()));
  }
  return folder;
}

TEST(SavedModel, RunsAKerasLayerHoweverItWasSaved) {
  for (const char* name : {"keras_export", "layer_in_module"}) {
    const SavedModel model = *SavedModel::Load(Sample(name));
    EXPECT_TRUE(Holds(model.Run({{"x", {{1, 2}}}})->at("y"), {{3}})) << name;
    EXPECT_EQ(model.signatures().at(kDefaultSignature).outputs.at("y").shape(), Shape({-1, 1}));
  }
}

TEST(SavedModel, RunsTensorFlowsBoostedTrees) {
  const std::string folder = Sample("boosted_trees");
  std::map<std::string, Literal> inputs;
  for (const char* name : {"age", "plan", "region", "usage"})
    inputs.emplace(name, *ReadNpy(folder + "/batch/inputs/" + name + ".npy"));
  const auto outputs = *SavedModel::Load(folder + "/model")->Run(inputs, {.signature = "predict"});
  EXPECT_TRUE(Holds(outputs.at("probabilities"),
                    *ReadNpy(folder + "/batch/expected/probabilities.npy"), 1e-5));
}

TEST(SavedModel, FillsTablesFromAssetsAndKeepsState) {
  const SavedModel model = *SavedModel::Load(CopyOf("vocabulary"));
  const auto outputs = *model.Run({{"text", {"Two", "many", "zero"}}});
  EXPECT_TRUE(Holds(outputs.at("ids"), {2, -1, 0}));
  EXPECT_TRUE(Holds(outputs.at("size"), 3));
  EXPECT_TRUE(Holds(model.Run({}, {.signature = "count"})->at("calls"), 11));
  EXPECT_TRUE(Holds(model.Run({}, {.signature = "count"})->at("calls"), 12));
}

TEST(SavedModel, RunsLegacyLoopsAndSlicedVariables) {
  const auto outputs = *SavedModel::Load(Sample("legacy"))->Run({{"start", 27}});
  EXPECT_TRUE(Holds(outputs.at("steps"), 111));
  EXPECT_TRUE(Holds(outputs.at("table"), {{0, 1}, {2, 3}, {4, 5}, {6, 7}, {8, 9}}));
}

TEST(SavedModel, BorrowsAnInputAndServesManyThreads) {
  const SavedModel model = *SavedModel::Load(Sample("keras_export"));
  std::vector<std::jthread> threads(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads[thread] = std::jthread([&model, thread] {
      for (int i = 0; i < 50; ++i) {
        const std::vector<float> pair = {static_cast<float>(thread), static_cast<float>(i)};
        const Tensor lent = *Tensor::Borrow<float>({1, 2}, pair);
        EXPECT_EQ(lent.data(), pair.data());
        EXPECT_TRUE(Holds(model.Run({{"x", lent}})->at("y"), {{thread + i}}));
      }
    });
  }
}

TEST(SavedModel, AWrongNameListsTheRightOnes) {
  const SavedModel model = *SavedModel::Load(Sample("vocabulary"));
  EXPECT_ERROR(kNotFound, "count, serving_default", model.Run({}, {.signature = "serve"}));
  EXPECT_ERROR(kInvalidArgument, "its inputs are: text", model.Run({{"words", {"a"}}}));
  EXPECT_ERROR(kInvalidArgument, "its outputs are: ids, size",
               model.Run({{"text", {"a"}}}, {.outputs = {"id"}}));
  EXPECT_ERROR(kInvalidArgument, "input 'text' (string[?]) is missing", model.Run({}));
  EXPECT_ERROR(kInvalidArgument, "input 'text': expected the shape [?]",
               model.Run({{"text", "a"}}));
  EXPECT_ERROR(kNotFound, "there are: serve",
               SavedModel::Load(Sample("vocabulary"), {.tags = {"train"}}));
}

TEST(SavedModel, ListsEveryUnsupportedOpThatIsNeeded) {
  EXPECT_ERROR(kUnimplemented, "Lu, SelfAdjointEigV2", SavedModel::Load(Sample("unsupported")));
  const SavedModel rest = *SavedModel::Load(Sample("unsupported"), {.signatures = {"double"}});
  EXPECT_TRUE(Holds(rest.Run({{"x", {{1, 2}}}}, {.signature = "double"})->at("y"), {{2, 4}}));
}

// Nor does a file that is missing: the sample has lost its assets.
TEST(SavedModel, StateThatNoChosenSignatureNeedsDoesNotBlockTheLoadOrARestore) {
  const SavedModel model =
      *SavedModel::Load(Sample("unused_state"), {.signatures = {kDefaultSignature}});
  EXPECT_TRUE(Holds(model.Run({{"key", "a"}})->at("y"), 42));
  EXPECT_ERROR(kUnimplemented, "MutableDenseHashTableV2", SavedModel::Load(Sample("unused_state")));
  EXPECT_OK(
      training::Saver(Scope::NewEagerScope()).Restore(Sample("unused_state/variables/variables")));
}

TEST(SavedModel, DenseAndAnonymousTablesAreFilledAndCanBeExported) {
  const SavedModel loaded = *SavedModel::Load(Sample("tables"));
  const std::string folder = test::NewFolder();
  ASSERT_OK(
      ExportSavedModel(Scope::NewEagerScope(), {{kDefaultSignature, *loaded.function()}}, folder));
  for (const SavedModel& model : {loaded, *SavedModel::Load(folder)}) {
    const auto found = *model.Run({{"keys", {"a", "b", "c"}}});
    EXPECT_TRUE(Holds(found.at("ids"), {1, -1, -1}));
    EXPECT_TRUE(Holds(found.at("size"), 1));
    EXPECT_TRUE(Holds(found.at("pairs"), {{0, 0}, {0, 0}, {3, 4}}));
    EXPECT_TRUE(Holds(found.at("first"), {5, -1, -1}));
    EXPECT_TRUE(Holds(found.at("second"), {-1, 6, -1}));
  }
}

TEST(SavedModel, FollowsCustomGradientsOrRefuses) {
  const Scope s = Scope::NewEagerScope();
  const Output x = s.AsOutput({0.25, -0.5});
  const auto gradient = [&](const std::string& name, bool traces) {
    const Function f =
        *SavedModel::Load(Sample("custom_gradients"), {.signatures = {name}})->function(name);
    EXPECT_OK(f(s, {x})[0]);
    const Function::Body body = [&](const Scope& in, const std::vector<Output>& v) {
      const GradientTape tape(in);
      return tape.Gradients(f(in, v), v);
    };
    return traces ? Function(body)(s, {x})[0] : body(s, {x})[0];
  };
  for (const bool traces : {false, true}) {
    for (const std::string name : {"reverse", "capture", "nested", "loop"}) {
      EXPECT_TRUE(Holds(gradient(name, traces),
                        *ReadNpy(Sample("custom_gradients/" + name + "_dx.npy")), 1e-6))
          << name;
    }
    EXPECT_ERROR(kUnimplemented, "the file lacks that", gradient("outside", traces));
    EXPECT_ERROR(kUnimplemented, "does not support: Lu", gradient("factoring", traces));
  }
}

TEST(SavedModel, RunsAndDifferentiatesAnAudioFrontEnd) {
  const auto recorded = [](const std::string& name) {
    return *ReadNpy(Sample("audio/" + name + ".npy"));
  };
  const SavedModel model = *SavedModel::Load(Sample("audio"));
  const auto outputs = *model.Run({{"x", recorded("x")}});
  for (const char* name : {"cepstrum", "echo", "spectrum"})
    EXPECT_TRUE(Holds(outputs.at(name), recorded(name), 1e-4)) << name;

  const Scope s = Scope::NewEagerScope();
  const std::vector<Output> x = {s.AsOutput(recorded("x"))};
  const Function analyse = *model.function(kDefaultSignature);
  const GradientTape tape(s);
  EXPECT_TRUE(Holds(tape.Gradients({analyse(s, x)[0]}, x)[0], recorded("dx"), 1e-4));
}

TEST(SavedModel, ALinkDoesNotWidenWhatItMayRead) {
  const std::string home = test::NewFolder();
  fs::create_directory(home + "/blobs");
  const auto move_out = [&](const std::string& folder, const std::string& file,
                            const std::string& to) {
    fs::rename(folder + "/" + file, to);
    fs::create_symlink(to, folder + "/" + file);
  };
  const std::string data = "variables/variables.data-00000-of-00001";
  for (const std::string& file : {std::string("assets/words.txt"), data}) {
    const std::string folder = CopyOf("vocabulary");
    move_out(folder, "saved_model.pb", home + "/saved_model.pb");
    move_out(folder, file, home + "/private");
    EXPECT_ERROR(kPermissionDenied, "/private", SavedModel::Load(folder));
    EXPECT_OK(SavedModel::Load(folder, {.session = {.readable_folders = {home}}}));
  }
  // As a download cache keeps it. The samples themselves are links as a build tool makes them.
  const std::string cached = CopyOf("vocabulary");
  move_out(cached, "saved_model.pb", home + "/blobs/1");
  move_out(cached, "assets/words.txt", home + "/blobs/2");
  move_out(cached, data, home + "/blobs/3");
  EXPECT_OK(SavedModel::Load(cached));
}

TEST(SavedModel, AMissingFileFailsTheLoad) {
  for (const auto& [name, file] : {std::pair("vocabulary", "assets/words.txt"),
                                   {"vocabulary", "saved_model.pb"},
                                   {"keras_export", "variables/variables.data-00000-of-00001"},
                                   {"layer_in_module", "variables/variables.index"}}) {
    const std::string folder = CopyOf(name);
    fs::remove(folder + "/" + file);
    const Status status = SavedModel::Load(folder).status();
    EXPECT_NE(status.ToString().find(fs::path(file).filename()), std::string::npos) << status;
  }
}

TEST(SavedModel, AFileOfAnotherFormatIsNamed) {
  const std::string path = test::NewFolder() + "/model";
  test::WriteBytes(path, std::string("GGUF\3\0\0\0", 8) + std::string(16, '\0'));
  EXPECT_ERROR(kInvalidArgument, "GGUF", SavedModel::Load(path));
  EXPECT_ERROR(kInvalidArgument, "GGUF", LoadGraphDef(Scope::NewRootScope(), path));
}

TEST(SavedModel, VerifiesTheVariables) {
  const std::string folder = CopyOf("legacy");
  const std::string path = folder + "/variables/variables.data-00000-of-00001";
  std::string data = test::ReadBytes(path);
  data[5] ^= 1;
  test::WriteBytes(path, data);
  EXPECT_ERROR(kDataLoss, path, SavedModel::Load(folder));
}

// The graph has no checksum, so a changed byte may leave a model that runs.
TEST(SavedModel, ADamagedGraphGivesAnErrorThatNamesItOrRuns) {
  const std::string folder = CopyOf("legacy");
  const std::string path = folder + "/saved_model.pb";
  const std::string whole = test::ReadBytes(path);
  int refused = 0;
  for (size_t at = 0; at < whole.size(); at += 41) {
    test::WriteBytes(path, whole.substr(0, at));
    EXPECT_ERROR(kDataLoss, path, SavedModel::Load(folder)) << at;

    std::string damaged = whole;
    damaged[at] = static_cast<char>(damaged[at] ^ (1 << at % 8));
    test::WriteBytes(path, damaged);
    const StatusOr<SavedModel> model = SavedModel::Load(folder);
    if (model.ok()) {
      const Status ran =
          model->Run({{"start", 6}}, {.timeout = std::chrono::milliseconds(100)}).status();
      EXPECT_NE(ran.code(), StatusCode::kInternal) << ran;
    } else {
      EXPECT_NE(model.status().message().find(folder), std::string::npos) << model.status();
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace runnel
