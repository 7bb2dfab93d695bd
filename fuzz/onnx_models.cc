// An ONNX file is loaded and run. Each input is fed the initializer of its name. The input's second
// part is a file of external data, "data".

#include <algorithm>

#include "runnel/cc/models/model.h"
#include "runnel/core/io/onnx/reader.h"
#include "runnel/core/proto/onnx.pb.h"
#include "runnel/fuzz/target.h"
#include "runnel/testing/onnx_cases.h"

namespace runnel::fuzz {
namespace {

// If `data` is not null, the first feed goes there.
std::string SeedOf(const test::OnnxCase& each, std::string* data) {
  proto::onnx::ModelProto model;
  if (!model.ParseFromString(each.model)) throw std::runtime_error(each.name + " is corrupt");
  for (const auto& [name, value] : each.inputs) {
    const onnx::StoredTensor stored = *onnx::Encode(name, value);
    proto::onnx::TensorProto& tensor = *model.mutable_graph()->add_initializer();
    tensor.set_name(name);
    tensor.set_data_type(static_cast<int>(stored.type));
    tensor.mutable_dims()->Add(stored.shape.dims().begin(), stored.shape.dims().end());
    if (stored.type == onnx::ElementType::kString) {
      const std::span<const std::string> texts = *value.values<std::string>();
      tensor.mutable_string_data()->Add(texts.begin(), texts.end());
      continue;
    }
    const std::span<const uint8_t> bytes = *stored.data.values<uint8_t>();
    if (data == nullptr) {
      tensor.set_raw_data(std::string(bytes.begin(), bytes.end()));
      continue;
    }
    std::exchange(data, nullptr)->append(bytes.begin(), bytes.end());
    tensor.set_data_location(1);
    proto::onnx::StringStringEntryProto& location = *tensor.add_external_data();
    location.set_key("location");
    location.set_value("data");
  }
  return model.SerializeAsString();
}

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  for (const test::OnnxCase& each : test::ReadOnnxCases("cc/onnx/testdata")) {
    if (!each.error.empty()) continue;
    std::string data;
    const std::string model = SeedOf(each, seeds.size() % 16 == 0 ? &data : nullptr);
    seeds.push_back(data.empty() ? model : model + std::string(kSeparator) += data);
  }
  return seeds;
}

bool Run(std::string_view input) {
  const auto [bytes, data] = PartsOf(input);
  ScratchFile("onnx/data", data);
  const std::string path = ScratchFile("onnx/model.onnx", bytes);
  const StatusOr<onnx::StoredModel> stored = onnx::ReadModel(path);
  if (!stored.ok()) return false;

  LoadOptions options = {
      .session = {.threads = 1, .use_plugins = false, .optimize = input.size() % 3 != 0}};
  std::map<std::string, Literal> feeds;
  // Otherwise they stay constants.
  for (const onnx::StoredTensor& tensor : stored->graph.initializers) {
    const bool is_input =
        std::ranges::count(stored->graph.inputs, tensor.name, &onnx::NamedValue::name) > 0;
    if (!is_input || input.size() % 2 == 0) continue;
    options.inputs.push_back(tensor.name);
    feeds[tensor.name] = Decode(tensor);
  }
  const StatusOr<models::Model> model = models::Model::Load(path, options);
  return model.ok() && model->Run(feeds, {.timeout = Duration::Seconds(1)}).ok();
}

}  // namespace

Target OnnxModels() {
  return {"onnx_models", Run, Seeds, &proto::onnx::ModelProto::default_instance()};
}

}  // namespace runnel::fuzz
