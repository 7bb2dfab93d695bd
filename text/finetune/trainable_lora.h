// LoRA's weights as variables, which are made as a model is loaded.

#pragma once

#include <optional>

#include "runnel/cc/session/session.h"
#include "runnel/text/finetune/finetune.h"
#include "runnel/text/finetune/lora_files.h"
#include "runnel/text/models/pretrained.h"

namespace runnel::text::internal {

class TrainableLora {
 public:
  // It starts from `initial` if there is one, and otherwise as the options say.
  TrainableLora(const FinetuneOptions& options, std::optional<Lora> initial);

  // For loading one model. This must outlive the loading.
  Adapter adapter();

  // Each module's A, and then its B.
  const std::vector<Variable>& variables() const { return variables_; }

  // Writes their values now, unless one is not finite.
  Status Save(const Session& session, const std::string& folder) const;

 private:
  nn::Layer Wrap(const Scope& s, const LinearModule& module, const nn::Layer& layer);
  Status Check(const std::vector<LinearModule>& modules) const;
  bool Adapts(const std::string& name) const;

  const FinetuneOptions options_;
  // It has no modules unless it is an initial one.
  const Lora start_;
  std::vector<std::string> names_;
  std::vector<Variable> variables_;
  bool inputs_first_ = false;
};

}  // namespace runnel::text::internal
