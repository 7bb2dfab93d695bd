// What a part of an ONNX model is made of, found without importing it.

#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <tuple>

#include "runnel/core/io/onnx/stored_model.h"

namespace runnel::onnx {

// With every function inlined. They are the limits of a GraphDef too.
inline constexpr int64_t kMaxNodes = 2'000'000;
inline constexpr int kMaxNesting = 64;
// A loop's shapes take a few rounds over its body to settle, so the time is exponential in this.
inline constexpr int kMaxLoopNesting = 6;

// The ops that a model defines for itself. Runnel's own translators come first.
class LocalFunctions {
 public:
  explicit LocalFunctions(const StoredModel& model);

  // Null unless the node calls one.
  const StoredFunction* Find(const StoredNode& node) const;

 private:
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;
  std::map<Key, const StoredFunction*> functions_;
};

struct Survey {
  // Each function counts once, however often it is called.
  std::map<std::string, int64_t> op_counts;
  // Ops, attributes and opsets.
  std::set<std::string> unsupported;
};

// Of these nodes of the model's graph, their subgraphs and the functions that they call. It fails
// if they are past a limit.
StatusOr<Survey> SurveyNodes(const StoredModel& model, std::span<const StoredNode* const> nodes);

// The newest version that Runnel knows of each domain.
const Opsets& NewestOpsets();

}  // namespace runnel::onnx
