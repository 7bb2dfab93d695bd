// Common subexpression elimination. Nodes are looked up by their op and their new inputs, so one
// sweep in order merges whole expressions:
//
//   AddV2(Exp(Read(v)), Exp(Read(v)))   becomes   e = Exp(Read(v)); AddV2(e, e)
//
// Two reads of a variable are the same if no write can lie between them.

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "runnel/compiler/analysis/write_log.h"
#include "runnel/compiler/builder.h"
#include "runnel/compiler/passes.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/graph/graph_text.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel::passes {
namespace {

// A small constant is compared by its bytes, and a large one by its address. Empty if it is not
// worth comparing.
std::string KeyOfConstant(const ValueInfo& value) {
  constexpr int64_t kMostBytes = 256;
  const std::string type = absl::StrCat(value.dtype, value.shape);
  if (const Resource* resource = value.resource())
    return absl::StrCat(type, absl::Hex(resource), value.handle.dtype, value.handle.shape);
  if (!IsTriviallyCopyable(value.dtype)) return "";
  if (ByteSize(value.constant) > kMostBytes)
    return absl::StrCat(type, absl::Hex(value.constant.data()));
  return type +
         std::string(static_cast<const char*>(value.constant.data()), ByteSize(value.constant));
}

// A node that makes a resource may stand for one of its own.
bool IsRepeatable(const Node& node) {
  if (node.outputs.empty() ||
      std::ranges::count(node.outputs, DType::kResource, &ValueInfo::dtype) > 0)
    return false;
  return !node.effects.any() || IsRead(node);
}

}  // namespace

FunctionBody MergeDuplicates(const FunctionBody& function, const PassContext& /*context*/) {
  Rewriter rewriter(function);
  WriteLog writes;
  absl::flat_hash_map<std::string, const Node*> constants;
  // Attributes are compared only between nodes that agree in all else, the last write included.
  using Key = std::tuple<const OpDef*, Values, Nodes, int>;
  absl::flat_hash_map<Key, const Node*> firsts;
  absl::flat_hash_map<std::pair<const Node*, std::string>, const Node*> by_settings;
  for (const Node* node : LiveNodes(function)) {
    writes.Note(*node);
    // `same` is where the first copy of a node like this one is noted.
    const Node* unshared = nullptr;
    const Node** same = &unshared;
    if (node->is_constant()) {
      std::string key = node->control_inputs.empty() ? KeyOfConstant(node->outputs[0]) : "";
      if (!key.empty()) same = &constants[std::move(key)];
    } else if (IsRepeatable(*node)) {
      same = &firsts[{&node->op(), rewriter.Map(node->inputs), rewriter.Map(node->control_inputs),
                      IsRead(*node) ? writes.LastWriteOf(node->inputs[0]) : 0}];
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
