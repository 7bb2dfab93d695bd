// The kinds of file that releases have from release 2 on: ONNX, safetensors and a LoRA job.

#pragma once

#include <string>

#include "runnel/runnel.h"
#include "runnel/text/text.h"

namespace runnel::compatibility {

// A function of Batch() whose matmul is large enough to be quantized.
Output WideLayer(const Scope& s, const Output& x);

// Three steps, on the model and the chats that the release's folder has.
text::FinetuneOptions LoraJob(const std::string& folder);

// Converts the models that WriteSamples has left in the folder, and stops the job after a step.
// "lora/finished" is the adapter that it would end with.
Status WriteMoreSamples(const std::string& folder);

}  // namespace runnel::compatibility
