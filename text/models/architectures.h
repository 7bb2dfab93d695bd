// Each is a file. It leaves its errors in the folder's status.

#pragma once

#include "runnel/text/models/transformer.h"

namespace runnel::text::internal {

// BERT, RoBERTa, XLM-R, CamemBERT, DistilBERT and MPNet.
Transformer Bert(const Pretrained& folder);

Transformer Gpt2(const Pretrained& folder);

// Llama, Mistral, Qwen 2 and 3, and SmolLM.
Transformer Llama(const Pretrained& folder);

// Whether config.json's `model_type` is that of a language model.
bool IsCausal(std::string_view model_type);

}  // namespace runnel::text::internal
