// Cuts the SavedModels that tools/oracle/write_models.py saved.

#include "runnel/core/io/npy/npy.h"
#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel {
namespace {

using models::Model;
using test::Holds;
using Names = std::vector<std::string>;

constexpr const char* kFolder = "cc/models/testdata/keras_layers";

Tensor KerasValue(const std::string& name) {
  return *ReadNpy(std::string(kFolder) + "/" + name + ".npy");
}

Names NamesIn(const Model& model) {
  Names names;
  for (const Variable& variable : model.variables()) names.push_back(variable.name());
  return names;
}

// In the file, the ops of "dense" are under "dense_1".
TEST(Cut, GivesWhatEachKerasLayerDoes) {
  const Names layers = {"dense", "dense_1", "both", "head"};
  const auto outputs = *Model::Load(kFolder, {.outputs = layers})->Run({{"x", KerasValue("x")}});
  for (const std::string& layer : layers)
    EXPECT_TRUE(Holds(outputs.at(layer), KerasValue(layer), 1e-5)) << layer;
  const Model by_tensor = *Model::Load(kFolder, {.outputs = {"functional_1/dense_1/Tanh:0"}});
  EXPECT_TRUE(
      Holds(by_tensor.Run({{"x", KerasValue("x")}})->begin()->second, KerasValue("dense"), 1e-5));
}

TEST(Cut, HasOnlyItsOwnVariablesUnderKerasNames) {
  EXPECT_EQ(NamesIn(*Model::Load(kFolder, {.outputs = {"dense"}})),
            (Names{"dense/bias", "dense/kernel"}));
  const Model head = *Model::Load(kFolder, {.inputs = {"both"}});
  EXPECT_EQ(NamesIn(head), (Names{"head/bias", "head/kernel"}));
  EXPECT_TRUE(Holds(head.Run({{"both", KerasValue("both")}})->at("y"), KerasValue("head"), 1e-5));
  EXPECT_EQ(NamesIn(*Model::Load(kFolder)), (Names{"dense/bias", "dense/kernel", "dense_1/bias",
                                                   "dense_1/kernel", "head/bias", "head/kernel"}));
}

TEST(Cut, NeedsOnlyItsOwnOpsToBeSupported) {
  const Status status = Model::Load("cc/models/testdata/unsupported", {.outputs = {"lu"}}).status();
  EXPECT_ERROR(kUnimplemented, "Lu", status);
  EXPECT_EQ(status.message().find("SelfAdjointEig"), std::string::npos) << status;
}

TEST(Cut, TakesTheKeysOfAnySignature) {
  const Model legacy = *Model::Load("cc/models/testdata/legacy", {.outputs = {"steps"}});
  EXPECT_TRUE(Holds(legacy.Run({{"start", 27}})->at("steps"), 111));
  EXPECT_TRUE(legacy.variables().empty());
  const Model model = *Model::Load(kFolder, {.signatures = {"serve"}, .outputs = {"y"}});
  EXPECT_TRUE(Holds(model.Run({{"x", KerasValue("x")}}, {.signature = "serve"})->at("y"),
                    KerasValue("head"), 1e-5));
}

TEST(Cut, ExplainsAWrongChoice) {
  EXPECT_ERROR(kNotFound, "the layers are: dense, dense_1, both, head",
               Model::Load(kFolder, {.outputs = {"dropout"}}));
  EXPECT_ERROR(kInvalidArgument, "must feed a value for 'serving_default_x'",
               Model::Load(kFolder, {.inputs = {"dense_1"}}));
  EXPECT_ERROR(
      kInvalidArgument, "only one signature",
      Model::Load(kFolder, {.signatures = {"serve", kDefaultSignature}, .outputs = {"y"}}));
}

// A teacher and its student, as each start of a program would make them.
struct Copies {
  Output Features(const Model& model) const { return (*model.function())(s, {KerasValue("x")})[0]; }

  training::Saver NewSaver(bool lists_them) const {
    if (!lists_them) return training::Saver(s);
    std::vector<Variable> both = teacher.variables();
    both.insert(both.end(), student.variables().begin(), student.variables().end());
    return training::Saver(s, {.variables = both});
  }

  const Scope s = Scope::NewEagerScope();
  const Model teacher = *Model::Load(kFolder, {.outputs = {"both"}});
  const Model student = *Model::Load(kFolder, {.outputs = {"both"}});
};

TEST(Cut, TwoCopiesTrainApartAndShareASaver) {
  for (const bool lists_them : {false, true}) {
    const std::string folder = test::NewFolder();
    const Copies first;
    {
      const GradientTape tape(first.s);
      const Output loss = ops::L2Loss(first.s, first.Features(first.student));
      ASSERT_OK(training::Sgd({.learning_rate = 0.1}).Minimize(first.s, loss));
    }
    ASSERT_OK(training::BlendWeights(first.s, first.student, first.teacher, 0.5));
    ASSERT_OK(first.NewSaver(lists_them).Save(folder + "/model"));
    const Tensor teachers = *first.Features(first.teacher).tensor();
    const Tensor students = *first.Features(first.student).tensor();
    EXPECT_FALSE(Holds(teachers, students, 1e-3));
    EXPECT_FALSE(Holds(teachers, KerasValue("both"), 1e-3));

    const Copies second;
    ASSERT_OK(second.NewSaver(lists_them).Restore(folder));
    EXPECT_TRUE(Holds(second.Features(second.teacher), teachers));
    EXPECT_TRUE(Holds(second.Features(second.student), students));

    // The first copy's entries have Keras's names.
    const Scope s = Scope::NewEagerScope();
    const Variable bias(s, "b", ops::Fill(s, {4}, 0.0));
    ASSERT_OK(training::Saver(s).WarmStart(
        folder, {.rename = [](const std::string&) { return "dense/bias"; }}));
    EXPECT_TRUE(Holds(bias.value(), first.teacher.variables()[0].value().tensor()));
  }
}

}  // namespace
}  // namespace runnel
