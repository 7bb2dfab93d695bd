// Checks an exported ONNX file against what it was exported from.

#pragma once

#include <map>
#include <string>

#include "runnel/testing/graphs.h"

namespace runnel::test {

using NamedTensors = std::map<std::string, Tensor>;

// A new path for the running test to export to. If the environment has EXPORT_FOLDER, it is under
// that, for tools/oracle/onnx/check_export.py to find.
std::string ExportPath(const std::string& label = "");

// Whether the file, once loaded, gives those outputs. They and the inputs are stored beside it.
testing::AssertionResult Answers(const std::string& path, const NamedTensors& inputs,
                                 const NamedTensors& expected);

}  // namespace runnel::test
