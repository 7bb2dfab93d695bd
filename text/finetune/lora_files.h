// A LoRA adapter as PEFT stores it.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "runnel/core/framework/tensor.h"

namespace runnel::text::internal {

inline constexpr const char* kAdapterConfig = "adapter_config.json";
inline constexpr const char* kAdapterWeights = "adapter_model.safetensors";

// A layer's output gains x a^T b^T, times the scale. Both are float.
struct LowRank {
  // [rank, inputs]
  Tensor a;
  // [units, rank]
  Tensor b;
};

struct Lora {
  int64_t rank = 0;
  double alpha = 0;
  // Kalajdzievski, "A Rank Stabilization Scaling Factor for Fine-Tuning with LoRA".
  bool is_rank_stabilized = false;
  // By PeftName.
  std::map<std::string, LowRank> modules = {};

  double scale() const;
};

// What only PEFT needs to be told.
struct PeftHints {
  std::string base_model;
  // They select the modules, and no others.
  std::vector<std::string> targets;
  bool inputs_first = false;
};

// A module's name in the model with a head, though a file of the bare model has no prefix.
std::string PeftName(const std::string& module);

// Whether `target` is the module's name, or its end after a dot.
bool IsTarget(const std::string& module, const std::string& target);

// The number of the repeated block that the module is in, or "".
std::string BlockOf(const std::string& module);

StatusOr<Lora> ReadLora(const std::string& folder,
                        const std::vector<std::string>& readable_folders);
Status WriteLora(const std::string& folder, const Lora& lora, const PeftHints& hints);

}  // namespace runnel::text::internal
