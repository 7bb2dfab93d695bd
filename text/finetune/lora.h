// Hu et al., "LoRA: Low-Rank Adaptation of Large Language Models", in PEFT's files.

#pragma once

#include <string>
#include <vector>

#include "runnel/text/models/pretrained.h"

namespace runnel::text {

// Reads adapter_config.json and adapter_model.safetensors, for PretrainedOptions::adapter.
// UNIMPLEMENTED names a setting that is not supported. Transformer::Load fails if the adapter was
// made for a model of another form. Symbolic links may lead where a model's may.
StatusOr<Adapter> LoadAdapter(const std::string& folder,
                              const std::vector<std::string>& readable_folders = {});

}  // namespace runnel::text
