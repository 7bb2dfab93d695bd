// Writes models that Runnel, and TensorFlow or ONNX Runtime, load and run.

#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "runnel/cc/models/model.h"

namespace runnel {

struct ExportOptions {
  // An op to run once after loading. Variables need none, nor do tables that the session has
  // filled.
  Operation initializer = {};
};

// Writes a SavedModel with what the signatures need, and what their variables and tables hold
// now in `session`. An input may be any value of the graph. An earlier model in the folder is
// replaced in one step: whoever loads it meanwhile, or after a kill, gets that one or this one.
Status ExportSavedModel(const Session& session, const std::map<std::string, Signature>& signatures,
                        const std::string& folder, const ExportOptions& options = {});

// The same for Functions that declare their inputs, with the values that the eager variables and
// tables that they use have now. The scope must be eager.
Status ExportSavedModel(const Scope& scope, const std::map<std::string, Function>& signatures,
                        const std::string& folder);

// Writes one GraphDef, with the variables as constants, as text if the path ends in ".pbtxt". The
// signature's keys become the names of nodes. It must not change a variable, or read a table that
// it does not fill.
Status ExportFrozenGraph(const Session& session, const Signature& signature,
                         const std::string& path);

struct OnnxExportOptions {
  // From 7 to 26. By default, and of necessity if one is called, that of the loaded ONNX model.
  // Otherwise 18.
  int64_t opset = 0;
  // It is added to the loaded model's.
  std::map<std::string, std::string> metadata = {};
};

// Writes an ONNX file, with the values that the variables have now. A call of a loaded ONNX model
// becomes that model's own nodes, so it may hold any op. If other ops have no equivalent, the error
// is UNIMPLEMENTED and lists them all. Past 2 GiB, the weights go to a data file beside it. An
// earlier file is replaced in one step, even one that a Model was loaded from and still uses.
Status ExportOnnx(const Session& session, const Signature& signature, const std::string& path,
                  const OnnxExportOptions& options = {});

// The same for a Function that declares its inputs. The scope must be eager.
Status ExportOnnx(const Scope& scope, const Function& function, const std::string& path,
                  const OnnxExportOptions& options = {});

}  // namespace runnel
