#include "runnel/testing/onnx_text.h"

#include "runnel/core/io/messages.h"
#include "runnel/core/proto/onnx.pb.h"
#include "runnel/testing/files.h"

namespace runnel::test {

std::string OnnxBytes(const std::string& graph, const std::string& model) {
  proto::onnx::ModelProto message;
  const Status parsed = ParseTextMessage("ir_version: 10 graph {" + graph + "}" + model, message);
  if (!parsed.ok()) throw StatusError(parsed);
  return message.SerializeAsString();
}

std::string OnnxFile(const std::string& graph, const std::string& model) {
  std::string path = NewFolder() + "/model.onnx";
  WriteBytes(path, OnnxBytes(graph, model));
  return path;
}

}  // namespace runnel::test
