#include "runnel/serving/tests/models.h"

#include "runnel/runnel.h"
#include "runnel/testing/files.h"
#include "runnel/text/test_folders.h"

namespace runnel::test {
namespace {

using Outputs = std::vector<Output>;

std::string Export(const Scope& s, const std::map<std::string, Signature>& signatures,
                   const std::string& folder) {
  const Status status = ExportSavedModel(*Session::Create(s), signatures, folder);
  if (!status.ok()) throw std::runtime_error(status.ToString());
  return folder;
}

Output Fed(const Scope& s, DType dtype, const Shape& shape) {
  return ops::Placeholder(s, dtype, {.shape = shape});
}

Output CountTo(const Scope& s, const Output& n) {
  return ops::While(
      s, {ops::ZerosLike(s, n)},
      [&](const Scope& in, const Outputs& count) { return ops::Less(in, count[0], n); },
      [](const Scope& in, const Outputs& count) { return Outputs{ops::Add(in, count[0], 1)}; })[0];
}

// It is [rows, 1].
Output SumOfFeatures(const Scope& s, const Output& examples) {
  const auto texts = [&](const std::vector<std::string>& values) {
    return s.AsOutput(*Tensor::FromValues<std::string>({std::ssize(values)}, values));
  };
  const Output zero = s.AsOutput({0.0F});
  const auto parsed =
      ops::ParseExampleV2(s, examples, texts({}), texts({}), texts({"a", "b"}), texts({}),
                          Outputs{zero, zero}, 0, {}, {Shape{1}, Shape{1}}, {}, {});
  return parsed.dense_values[0] + parsed.dense_values[1];
}

std::string WriteSampler() {
  const Scope s = Scope::NewRootScope();
  const Output x = Fed(s, DType::kFloat, {-1, 2});
  const Output n = Fed(s, DType::kInt64, {-1});
  const Output text = Fed(s, DType::kString, {-1});
  const Output ids = Fed(s, DType::kInt32, {-1});
  const Output steps = Fed(s, DType::kInt64, Shape());
  const Output sum = SumOfFeatures(s, text);
  const Output scores = sum * s.AsOutput({1.0F, -1.0F});
  const Output classes = ops::BroadcastTo(s, {"up", "down"}, ops::Shape(s, scores));
  return Export(
      s,
      {{"serving_default", {{{"x", x}}, {{"y", x * 2}}}},
       {"mixed",
        {{{"n", n}, {"s", text}}, {{"next", n + 1}, {"same", text}, {"same_bytes", text}}}},
       {"centered", {{{"x", x}}, {{"y", x - ops::Mean(s, x, 0)}}}},
       {"lookup", {{{"ids", ids}}, {{"y", ops::GatherV2(s, {10, 11, 12}, ids, 0)}}}},
       {"count", {{{"n", steps}}, {{"y", CountTo(s, steps)}}}},
       {"regress", {{{"inputs", text}}, {{"outputs", sum}}}},
       {"classify", {{{"inputs", text}}, {{"classes", classes}, {"scores", scores}}}}},
      NewFolder() + "/sampler");
}

std::string WriteSizeClassifier() {
  std::vector<float> sizes;
  std::vector<std::string> colours;
  std::vector<std::string> labels;
  for (int i = 0; i < 400; ++i) {
    sizes.push_back(static_cast<float>(i % 10));
    colours.emplace_back(i % 3 == 0 ? "red" : "blue");
    labels.emplace_back(i % 10 > 4 || i % 3 == 0 ? "high" : "low");
  }
  const trees::Table table = {{trees::Column::OfNumbers("size", sizes),
                               trees::Column::OfTexts("colour", colours),
                               trees::Column::OfTexts("label", labels)}};
  std::string folder = NewFolder();
  const Status saved =
      trees::BoostedTreesClassifier({.label = "label", .rounds = 30}).Train(table)->Save(folder);
  if (!saved.ok()) throw std::runtime_error(saved.ToString());
  return folder;
}

std::string WriteLanguageModel() {
  std::string folder = CopyOfModel({"gpt2"});
  WriteBytes(folder + "/chat_template.jinja",
             "{% for m in messages %}{{ m.role[0] }} {{ m.content }} {% endfor %}");
  return folder;
}

}  // namespace

std::string WriteScaler(const std::string& folder, float factor) {
  const Scope s = Scope::NewRootScope();
  const Output x = Fed(s, DType::kFloat, {-1, 2});
  return Export(s, {{"serving_default", {{{"x", x}}, {{"y", x * factor}}}}}, folder);
}

const std::string& Sampler() {
  static const std::string kFolder = WriteSampler();
  return kFolder;
}

const std::string& SizeClassifier() {
  static const std::string kFolder = WriteSizeClassifier();
  return kFolder;
}

const std::string& TinyLanguageModel() {
  static const std::string kFolder = WriteLanguageModel();
  return kFolder;
}

const std::string& TinyEmbedder() {
  static const std::string kFolder = CopyOfModel({"bert", "embedders/mean"});
  return kFolder;
}

}  // namespace runnel::test
