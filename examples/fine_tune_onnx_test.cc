// Runs the ONNX fine-tuning example as a user would, on a tiny classifier and plain colours.

#include <filesystem>

#include <gtest/gtest.h>

#include "runnel/runnel.h"
#include "runnel/testing/files.h"
#include "runnel/testing/process.h"
#include "runnel/training/images/images.h"

namespace runnel {
namespace {

using test::Process;
using Outputs = std::vector<Output>;

std::string Classifier(int64_t batch_size) {
  const Scope s = Scope::NewEagerScope();
  const nn::Sequential network = {nn::Conv2D(s, {.filters = 8, .activation = nn::Relu}),
                                  nn::Layer(nn::GlobalAveragePool), nn::Dense(s, {.units = 10})};
  const Function classify(
      [&](const Scope& in, const Outputs& x) {
        return Outputs{network(in, ops::Transpose(in, x[0], {0, 2, 3, 1}))};
      },
      {.inputs = std::vector<InputSpec>{{"pixels", DType::kFloat, {batch_size, 3, 6, 6}}}});
  std::string path = test::NewFolder() + "/model.onnx";
  EXPECT_TRUE(ExportOnnx(s, classify, path).ok());
  return path;
}

// Dark photos in grey, and bright ones in RGBA, among other files.
std::string Photos() {
  std::string folder = test::NewFolder();
  const Scope s = Scope::NewEagerScope();
  for (const std::string name : {"/night", "/day"}) {
    std::filesystem::create_directory(folder + name);
    test::WriteBytes(folder + name + "/.hidden.png", "not an image");
    test::WriteBytes(folder + name + "/notes.txt", "not an image");
    for (int i = 0; i < 5; ++i) {
      const Output photo = name == "/day" ? ops::Fill(s, {9, 7 + i, 4}, 0.9 - 0.02 * i)
                                          : ops::Fill(s, {7 + i, 9, 1}, 0.1 + 0.02 * i);
      test::WriteBytes(folder + name + "/" + std::to_string(i) + ".PNG",
                       *images::EncodePng(*photo.tensor()));
    }
  }
  return folder;
}

Process FineTune(const std::string& model, const std::string& photos, const std::string& out) {
  return {"examples/fine_tune_onnx",
          {model, photos, "--export", out, "--log", out + ".log", "--steps", "30", "--batch-size",
           "4", "--learning-rate", "0.05", "--backbone-learning-rate", "0.01"}};
}

TEST(FineTuneOnnx, LearnsNewClassesWhateverTheModelsBatchSize) {
  const std::string photos = Photos();
  std::vector<double> last_losses;
  for (const int64_t batch_size : {-1, 1}) {
    const std::string out = test::NewFolder() + "/tuned.onnx";
    const Process process = FineTune(Classifier(batch_size), photos, out);
    ASSERT_TRUE(process.Ends(0, "held-out accuracy: 1.0000"));
    EXPECT_TRUE(process.Prints("8 photos to train on, 2 held out, 2 weights"));
    EXPECT_NE(test::ReadBytes(out).find("day\nnight\n"), std::string::npos);
    const std::string log = test::ReadBytes(out + ".log");
    last_losses.push_back(std::stod(log.substr(log.rfind('\n', log.size() - 2))));

    const Scope s = Scope::NewEagerScope();
    const Function tuned = *models::Model::Load(out)->function();
    for (const int label : {0, 1}) {
      const Output logits = tuned(s, {ops::Fill(s, {1, 3, 6, 6}, label == 0 ? 1.8 : -1.6)})[0];
      EXPECT_EQ(*ops::ArgMax(s, logits, 1).tensor()->scalar<int64_t>(), label);
    }
  }
  EXPECT_NEAR(last_losses[0], last_losses[1], 1e-4);
}

TEST(FineTuneOnnx, SaysWhatItCannotUse) {
  const std::string out = test::NewFolder() + "/tuned.onnx";
  EXPECT_TRUE(FineTune(Classifier(2), Photos(), out).Ends(1, "an open batch size"));
  EXPECT_TRUE(FineTune(Classifier(1), Photos() + "/day", out).Ends(1, "has no folder with"));
  EXPECT_TRUE(FineTune("missing.onnx", Photos(), out).Ends(1, "missing.onnx"));
  EXPECT_TRUE(FineTune(Classifier(1), Photos(), out + "/below").Ends(2, "existing folder"));
}

}  // namespace
}  // namespace runnel
