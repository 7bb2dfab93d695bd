#include <absl/strings/strip.h>
#include <google/protobuf/text_format.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/io/text_errors.h"
#include "runnel/core/proto/serving.pb.h"
#include "runnel/serving/model_server.h"

namespace runnel::serving {

StatusOr<std::vector<ModelConfig>> ReadModelConfigFile(const std::string& path) {
  RUNNEL_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, 1 << 24));
  proto::ModelServerConfig file;
  // A misspelled policy would serve the wrong version.
  google::protobuf::TextFormat::Parser strict;
  FirstError error;
  strict.RecordErrorsTo(&error);
  if (!strict.ParseFromString(absl::StripPrefix(text, "\xEF\xBB\xBF"), &file))
    return InvalidArgument(path, ": ", error.text);
  std::vector<ModelConfig> models;
  for (const auto& given : file.model_config_list().config()) {
    const auto& policy = given.model_version_policy();
    ModelConfig& model = models.emplace_back(given.name(), given.base_path());
    model.latest = policy.has_all() ? INT64_MAX : std::max(policy.latest().num_versions(), 1U);
    model.versions.assign(policy.specific().versions().begin(), policy.specific().versions().end());
    if (policy.has_specific() && model.versions.empty())
      return InvalidArgument(path, ": '", model.name, "' has a specific policy with no version");
    for (const auto& label : given.version_labels()) model.labels[label.key()] = label.value();
  }
  if (models.empty()) return InvalidArgument(path, " has no model in a model_config_list");
  return models;
}

}  // namespace runnel::serving
