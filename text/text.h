// Text models as Hugging Face stores them, and safetensors for any model. What this header
// declares, outside namespaces named `internal`, is public.

#pragma once

#include "runnel/cc/safetensors/safetensors.h"
#include "runnel/text/chat/chat_template.h"
#include "runnel/text/embedding/embedder.h"
#include "runnel/text/finetune/finetune.h"
#include "runnel/text/finetune/lora.h"
#include "runnel/text/generation/generation.h"
#include "runnel/text/models/layers.h"
#include "runnel/text/models/transformer.h"
#include "runnel/text/tokenizers/tokenizer.h"
