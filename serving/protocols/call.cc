#include "runnel/serving/protocols/call.h"

#include <absl/strings/match.h>

#include "runnel/core/base/errors.h"

namespace runnel::serving::internal {

bool Service::Admits(std::string_view authorization) const {
  constexpr std::string_view kScheme = "Bearer ";
  if (!options.api_key) return true;
  if (!absl::StartsWithIgnoreCase(authorization, kScheme)) return false;
  const std::string_view given = authorization.substr(kScheme.size());
  const std::string& key = *options.api_key;
  // The time must not tell how much of it is right.
  volatile size_t difference = given.size() ^ key.size();
  for (size_t i = 0; i < given.size(); ++i)
    difference = difference | static_cast<unsigned char>(given[i] ^ key[i % key.size()]);
  return difference == 0;
}

std::string MessageOf(const Status& error) {
  size_t size = 2000;
  const std::string_view message = error.message();
  if (message.size() <= size) return std::string(message);
  while (size > 0 && (message[size] & 0xC0) == 0x80) --size;
  return absl::StrCat(message.substr(0, size), "...");
}

Status Call::Bind(const ModelRef& ref) {
  RUNNEL_ASSIGN_OR_RETURN(const auto model, service.repository.Find(ref.name));
  metrics_ = model->metrics;
  RUNNEL_ASSIGN_OR_RETURN(version_, model->Find(ref));
  return OkStatus();
}

void Call::Count(StatusCode code) const {
  if (metrics_ != nullptr) {
    metrics_->CountRequest(start_, code);
  } else if (code != StatusCode::kOk) {
    service.metrics.Of("").CountRequest(start_, code);
  }
}

Status Predict(const std::shared_ptr<Call>& call, Prediction prediction,
               std::function<Status(std::vector<Tensor>&)> answer) {
  Batcher& batcher = *call->version().batcher;
  prediction.cancellation = call->cancellation();
  prediction.done = [call, answer = std::move(answer)](StatusOr<std::vector<Tensor>> outputs) {
    const Status status =
        outputs.ok() ? CatchExceptions([&] { return answer(*outputs); }) : outputs.status();
    if (!status.ok()) call->Fail(status);
  };
  RUNNEL_RETURN_IF_ERROR(batcher.Submit(std::move(prediction)));
  // A worker that woke for each request would take most of them alone.
  call->Defer([call, &batcher] { batcher.Wake(); });
  return OkStatus();
}

}  // namespace runnel::serving::internal
