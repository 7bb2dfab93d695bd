// ONNX files for tests, written in protobuf's text format. Failures throw.

#pragma once

#include <string>

namespace runnel::test {

// The bytes of a model, from the fields of its GraphProto and the others of its ModelProto.
std::string OnnxBytes(const std::string& graph,
                      const std::string& model = "opset_import { version: 18 }");

// The path of a file with those bytes, in a new folder.
std::string OnnxFile(const std::string& graph,
                     const std::string& model = "opset_import { version: 18 }");

}  // namespace runnel::test
