#include "runnel/cc/onnx/quantizer/model_files.h"

#include <filesystem>

#include <absl/strings/match.h>

#include "runnel/cc/models/export_onnx.h"
#include "runnel/cc/onnx/survey.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/io/onnx/dependencies.h"
#include "runnel/core/io/onnx/reader.h"

namespace runnel::onnx::quantizer {
namespace {

namespace fs = std::filesystem;

StoredModel Exported(const std::string& path, const LoadOptions& options) {
  const models::Model model = *models::Model::Load(path, options);
  const std::string signature =
      options.signatures.empty() ? kDefaultSignature : options.signatures[0];
  const StatusOr<ModelToSave> function =
      internal::ModelOf(Scope::NewEagerScope(), {{kDefaultSignature, *model.function(signature)}});
  const StatusOr<StoredModel> exported =
      function.ok() ? internal::OnnxModelOf(*function, {}) : function.status();
  if (exported.ok()) return *exported;
  throw StatusError(exported.status().WithContext(path + " must be converted to ONNX first"));
}

bool IsQuantizedOp(std::string_view op) {
  for (const std::string_view part : {"uantize", "Integer", "QLinear", "NBits", ".QAttention",
                                      ".QEmbedLayerNormalization", ".QGemm"}) {
    if (absl::StrContains(op, part)) return true;
  }
  return false;
}

}  // namespace

StoredModel ReadFloatModel(const std::string& path, const LoadOptions& options) {
  if (options.signatures.size() > 1)
    throw StatusError(InvalidArgument("an ONNX file has one signature, so choose one"));
  StoredModel model;
  if (IsOnnxFile(path)) {
    // This checks the options, and all that the rewrites take for granted about the nodes.
    static_cast<void>(*models::Model::Load(path, options));
    model = *ReadModel(path, options.session.readable_folders);
  }
  if (!IsOnnxFile(path) || !options.inputs.empty() || !options.outputs.empty()) {
    std::vector<std::string> data_files = std::move(model.data_files);
    model = Exported(path, options);
    model.data_files = std::move(data_files);
  }
  const Survey survey =
      *SurveyNodes(model, *NeededNodes(model.graph, NamesOf(model.graph.outputs)));
  for (const auto& [op, count] : survey.op_counts) {
    if (IsQuantizedOp(op)) {
      throw StatusError(
          FailedPrecondition(path, " is already quantized: it has ", op, "; give its float form"));
    }
  }
  return model;
}

void CheckDestination(const std::string& out, const std::string& path, const StoredModel& model) {
  const auto refuse = [&](std::string_view what) {
    throw StatusError(InvalidArgument("the output ", out, " ", what));
  };
  if (out.empty()) throw StatusError(InvalidArgument("the output has no name"));
  std::error_code ignored;
  if (fs::equivalent(out, path, ignored)) refuse("would overwrite the float model");
  for (const std::string& file : model.data_files) {
    if (fs::equivalent(out, file, ignored)) refuse("would overwrite the model's external data");
  }
  if (IsFolder(out)) refuse("is a folder");
  if (fs::is_regular_file(out, ignored)) {
    if (BytesOnDisk(out, {}) > 0 && !IsOnnxFile(out))
      refuse("would overwrite a file that is no ONNX model");
  } else if (fs::exists(out, ignored)) {
    // To open a pipe twice would end it.
    return;
  }
  // It is not committed, so it leaves no trace.
  static_cast<void>(*ReplacingFile::Create(out));
}

int64_t BytesOnDisk(const std::string& path, const std::vector<std::string>& data_files) {
  std::error_code error;
  std::vector<fs::path> files(data_files.begin(), data_files.end());
  files.emplace_back(path);
  for (fs::recursive_directory_iterator entry(path, error); !error && entry != end(entry);
       entry.increment(error))
    files.push_back(entry->path());
  int64_t bytes = 0;
  for (const fs::path& file : files) {
    const auto size = static_cast<int64_t>(fs::file_size(file, error));
    if (!error) bytes += size;
  }
  return bytes;
}

}  // namespace runnel::onnx::quantizer
