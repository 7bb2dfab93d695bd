// Common subexpression elimination. Nodes are looked up by their op and their new inputs, so one
// sweep in order merges whole expressions:
//
//   AddV2(Exp(Read(v)), Exp(Read(v)))   becomes   e = Exp(Read(v)); AddV2(e, e)
//
// Two reads of a variable are the same if no write can lie between them.

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "runnel/compiler/analysis/write_log.h"
#include "runnel/compiler/builder.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/graph/graph_text.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel::passes {
namespace {

// A small constant is compared by its bytes, a large one by its address, and a handle by what it
// stands for.
struct ConstantKey {
  explicit ConstantKey(const ValueInfo& value) : info(&value), address(value.resource()) {
    constexpr int64_t kMostBytes = 256;
    if (address != nullptr) return;
    if (ByteSize(value.constant) > kMostBytes) {
      address = value.constant.data();
    } else {
      bytes = {static_cast<const char*>(value.constant.data()),
               static_cast<size_t>(ByteSize(value.constant))};
    }
  }

  friend bool operator==(const ConstantKey& a, const ConstantKey& b) {
    return a.address == b.address && a.bytes == b.bytes && a.info->dtype == b.info->dtype &&
           a.info->shape == b.info->shape && a.info->handle == b.info->handle;
  }
  template <typename H>
  friend H AbslHashValue(H hash, const ConstantKey& key) {
    return H::combine(std::move(hash), key.address, key.bytes, key.info->shape.rank());
  }

  const ValueInfo* info;
  const void* address;
  std::string_view bytes;
};

// An old node by its op and its new inputs, and a read by the last write too.
struct NodeKey {
  friend bool operator==(const NodeKey&, const NodeKey&) = default;
  template <typename H>
  friend H AbslHashValue(H hash, const NodeKey& key) {
    return H::combine(std::move(hash), key.op, key.inputs, key.controls, key.last_write);
  }

  const OpDef* op;
  absl::InlinedVector<Endpoint, 3> inputs;
  Nodes controls;
  int last_write;
};

// A node that makes a resource may stand for one of its own. No two _Weight nodes are the same.
bool IsRepeatable(const Node& node) {
  if (node.outputs.empty() || (node.inputs.empty() && node.def->params != nullptr) ||
      std::ranges::count(node.outputs, DType::kResource, &ValueInfo::dtype) > 0)
    return false;
  return !node.effects.any() || IsRead(node);
}

}  // namespace

FunctionBody MergeDuplicates(const FunctionBody& function, const PassContext& /*context*/) {
  Rewriter rewriter(function);
  WriteLog writes;
  absl::flat_hash_map<ConstantKey, const Node*> constants;
  // Attributes are compared only between nodes that agree in all else, the last write included.
  absl::flat_hash_map<NodeKey, const Node*> firsts;
  firsts.reserve(rewriter.nodes().size());
  absl::flat_hash_map<std::pair<const Node*, std::string>, const Node*> by_settings;
  for (const Node* node : LiveNodes(function)) {
    writes.Note(*node);
    // `same` is where the first copy of a node like this one is noted.
    const Node* unshared = nullptr;
    const Node** same = &unshared;
    if (node->is_constant()) {
      const ValueInfo& value = node->outputs[0];
      if (node->control_inputs.empty() &&
          (IsTriviallyCopyable(value.dtype) || value.resource() != nullptr))
        same = &constants[ConstantKey(value)];
    } else if (IsRepeatable(*node)) {
      NodeKey key = {&node->op(),
                     {},
                     rewriter.Map(node->control_inputs),
                     IsRead(*node) ? writes.LastWriteOf(node->inputs[0]) : 0};
      for (const Endpoint input : node->inputs) key.inputs.push_back(rewriter.Map(input));
      same = &firsts[std::move(key)];
      if (*same != nullptr && (*same)->def != node->def) {
        std::string settings = SettingsText(*node->def);
        if (settings != SettingsText(*(*same)->def))
          same = &by_settings[{*same, std::move(settings)}];
      }
    }
    if (*same == nullptr) {
      *same = rewriter.Keep(*node);
    } else {
      rewriter.Replace(*node, OutputsOf(**same));
    }
  }
  return rewriter.Finish();
}

}  // namespace runnel::passes
