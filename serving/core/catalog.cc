#include "runnel/serving/core/catalog.h"

#include <ctime>

#include "runnel/core/base/errors.h"
#include "runnel/serving/core/generator.h"

namespace runnel::serving::internal {

Version::Version(std::string model_name, int64_t version_number,
                 std::unique_ptr<const Servable> loaded, const ModelServerOptions& options,
                 ModelMetrics& model_metrics)
    : model(std::move(model_name)),
      number(version_number),
      load_time(std::time(nullptr)),
      servable(std::move(loaded)) {
  if (servable->language_model() != nullptr) {
    generator = std::make_unique<Generator>(options, model_metrics);
  } else {
    batcher = std::make_unique<Batcher>(*servable, options, model_metrics);
  }
}

Version::~Version() = default;

StatusOr<std::optional<int64_t>> ModelStatus::Resolve(const ModelRef& ref) const {
  if (ref.label.empty()) return ref.number;
  const auto found = config.labels.find(ref.label);
  if (found != config.labels.end()) return std::optional(found->second);
  return InvalidArgument("'", config.name, "' has no label '", ref.label.substr(0, 200), "'");
}

std::shared_ptr<const Version> ModelStatus::latest() const {
  for (const auto& [number, status] : versions) {
    if (status.version != nullptr) return status.version;
  }
  return nullptr;
}

StatusOr<std::shared_ptr<const Version>> ModelStatus::Find(const ModelRef& ref) const {
  RUNNEL_ASSIGN_OR_RETURN(const std::optional<int64_t> number, Resolve(ref));
  if (!number) {
    if (std::shared_ptr<const Version> version = latest()) return version;
    return Unavailable("'", config.name, "' has no version that is ready");
  }
  const auto found = versions.find(*number);
  if (found != versions.end() && found->second.version != nullptr) return found->second.version;
  return NotFound("version ", *number, " of '", config.name, "' is not served");
}

StatusOr<std::vector<std::pair<int64_t, VersionStatus>>> ModelStatus::List(
    const ModelRef& ref) const {
  RUNNEL_ASSIGN_OR_RETURN(const std::optional<int64_t> number, Resolve(ref));
  std::vector<std::pair<int64_t, VersionStatus>> listed;
  for (const auto& each : versions) {
    if (each.first == number.value_or(each.first)) listed.emplace_back(each);
  }
  if (number && listed.empty()) return NotFound("'", config.name, "' has no version ", *number);
  return listed;
}

}  // namespace runnel::serving::internal
