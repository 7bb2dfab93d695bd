// Makes a Servable of each kind of stored model.

#pragma once

#include <memory>
#include <string>

#include "runnel/serving/core/options.h"
#include "runnel/serving/core/servable.h"

namespace runnel::serving::internal {

using LoadedServable = StatusOr<std::unique_ptr<const Servable>>;

// False for a folder that has versions, or may get some.
bool IsOneModel(const std::string& path);

// Tells the kind by the files' names. What it returns has been warmed up.
LoadedServable LoadServable(const std::string& path, const ModelServerOptions& options);

// A SavedModel, a GraphDef or an ONNX file.
LoadedServable LoadGraph(const std::string& path, const ModelServerOptions& options);
LoadedServable LoadTrees(const std::string& path, const ModelServerOptions& options);
// An embedder or a language model.
LoadedServable LoadText(const std::string& folder, const ModelServerOptions& options);

}  // namespace runnel::serving::internal
