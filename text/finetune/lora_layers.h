// Puts LoRA's weights beside a model's linear layers.

#pragma once

#include <memory>

#include "runnel/text/finetune/lora_files.h"
#include "runnel/text/models/pretrained.h"

namespace runnel::text::internal {

// `a` and `b` are as in a LowRank.
nn::Layer WithLowRank(const nn::Layer& layer, const Input& a, const Input& b, double scale);

// Whether the model has each of the adapter's modules, with its sizes.
Status CheckFit(const Lora& lora, const std::vector<LinearModule>& modules);

}  // namespace runnel::text::internal
