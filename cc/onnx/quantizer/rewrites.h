// Rewrites that leave a float model's results as they are, and bring its layers into plain sight.
// Each leaves the graph tidy.

#pragma once

#include <set>
#include <span>
#include <string>

#include "runnel/cc/onnx/quantizer/graph_index.h"
#include "runnel/cc/session/session_options.h"

namespace runnel::onnx::quantizer {

// Old exporters list every weight among the inputs. This takes them out, and leaves the small
// values that a caller may really mean to feed.
void FreezeWeights(StoredModel& model);

// The calls in the main graph. A function of another opset than the model's stays a call.
void InlineFunctions(StoredModel& model);

// To 11 or 13, unless the model's is newer.
void UpgradeOpset(StoredModel& model, int64_t opset);

// All but those that name an output. The graph must be sorted.
void SkipIdentities(StoredGraph& graph);

// Makes initializers of the weights that nodes compute from others, as by a Transpose.
void FoldWeights(StoredModel& model, const SessionOptions& options);

// Folds batch norms, and other arithmetic by channel, into the convolutions before them.
void FoldIntoConvolutions(StoredGraph& graph, const std::set<std::string>& excluded_nodes);

// Makes the convolution compute `gains` * its result + `shifts`, from its input times
// `input_gains`. Each has an entry for each channel, or none. Its new filter and bias become
// the last two initializers.
void RescaleConvolution(StoredGraph& graph, ValueNames& names, StoredNode& convolution,
                        std::span<const float> input_gains, std::span<const float> gains,
                        std::span<const float> shifts);

}  // namespace runnel::onnx::quantizer
