#include "runnel/testing/onnx_cases.h"

#include "runnel/core/io/onnx/reader.h"
#include "runnel/testing/files.h"

namespace runnel::test {
namespace {

template <typename T>
T Get(const onnx::StoredNode& node, const char* name) {
  const auto found = node.attributes.find(name);
  return found == node.attributes.end() ? T() : std::get<T>(found->second);
}

std::map<std::string, Tensor> TensorsOf(const onnx::StoredNode& node, const char* name) {
  std::map<std::string, Tensor> tensors;
  for (const onnx::StoredTensor& stored : Get<std::vector<onnx::StoredTensor>>(node, name))
    tensors[stored.name] = *Decode(stored);
  return tensors;
}

}  // namespace

// A file is an ONNX model with a node for each case, whose attributes hold the rest.
std::vector<OnnxCase> ReadOnnxCases(const std::string& folder) {
  std::vector<OnnxCase> cases;
  for (const std::string& file : FilesIn(folder)) {
    if (!file.ends_with(".cases")) continue;
    const onnx::StoredModel suite = *onnx::ReadModel(folder + "/" += file);
    for (const onnx::StoredNode& node : suite.graph.nodes) {
      cases.push_back({.name = node.name,
                       .model = Get<std::string>(node, "model"),
                       .inputs = TensorsOf(node, "feeds"),
                       .outputs = TensorsOf(node, "answers"),
                       .tolerance = Get<float>(node, "tolerance"),
                       .error = Get<std::string>(node, "error"),
                       .is_differentiable = Get<int64_t>(node, "gradient") != 0,
                       .only_as_declared = Get<int64_t>(node, "only_as_declared") != 0});
    }
  }
  return cases;
}

}  // namespace runnel::test
