#include "runnel/core/graph/inline.h"

#include <algorithm>

#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/framework/op_registry.h"
#include "runnel/core/graph/rewriter.h"

namespace runnel {
namespace {

using Controls = std::vector<const Node*>;

bool IsCall(const Node* node) { return node->op().Has(OpTrait::kCall); }

// Copies the nodes of one function, and in turn those of the functions that it calls. Users of a
// call's outputs get the function's results. A NoOp takes the call's place as a control input:
//
//   f(a) { Assign(v, a); return Neg(a) }     y = Call<f>(x); z = Read(v) after y
//
//   w = Assign(v, x); y = Neg(x); done = NoOp after w, y; z = Read(v) after done
class Inliner {
 public:
  Inliner(Rewriter& rewriter, Origins origins, std::string prefix, std::string device,
          Controls controls)
      : rewriter_(rewriter),
        origins_(origins),
        prefix_(std::move(prefix)),
        device_(std::move(device)),
        controls_(std::move(controls)) {}

  Status CopyAll() {
    for (const Node* node : rewriter_.nodes()) {
      Controls controls = rewriter_.Map(node->control_inputs);
      if (node->effects.any()) controls.insert(controls.end(), controls_.begin(), controls_.end());
      RUNNEL_RETURN_IF_ERROR(Expands(*node) ? Expand(*node, controls) : Copy(*node, controls));
    }
    return OkStatus();
  }

 private:
  bool Expands(const Node& node) const {
    return IsCall(&node) && (origins_ == Origins::kDropped ||
                             node.def->attrs.Get<FunctionPtr>("f")->origin == nullptr);
  }

  const std::string& DeviceOf(const Node& node) const {
    return node.def->device.empty() ? device_ : node.def->device;
  }

  Status Copy(const Node& node, const Controls& controls) {
    auto def = std::make_shared<NodeDef>(*node.def);
    def->name = prefix_ + def->name;
    def->device = DeviceOf(node);
    RUNNEL_ASSIGN_OR_RETURN(const Node* copy,
                            rewriter_.graph()->AddNode(def, rewriter_.Map(node.inputs), controls));
    rewriter_.Replace(node, OutputsOf(*copy), copy);
    if (copy->effects.any()) effects_.push_back(copy);
    return OkStatus();
  }

  Status Expand(const Node& call, const Controls& controls) {
    const std::string name = prefix_ + call.name();
    Rewriter inner(*call.def->attrs.Get<FunctionPtr>("f"), rewriter_.graph(),
                   rewriter_.Map(call.inputs));
    Inliner inliner(inner, origins_, name + "/", DeviceOf(call), controls);
    RUNNEL_RETURN_IF_ERROR(inliner.CopyAll());
    const FunctionBody inlined = inner.Finish();
    RUNNEL_DCHECK(inlined.results.size() == call.outputs.size());

    // An effect that only gives a value, as a read does, runs only if a result needs it.
    Controls awaited = inliner.effects_;
    std::erase_if(awaited, [](const Node* node) {
      return !node->effects.must_run() && node->num_outputs() > 0;
    });
    awaited.insert(awaited.end(), controls.begin(), controls.end());
    awaited.insert(awaited.end(), inlined.targets.begin(), inlined.targets.end());
    for (const Endpoint result : inlined.results) awaited.push_back(result.node);
    RUNNEL_ASSIGN_OR_RETURN(const OpDef* no_op, FindOp("NoOp"));
    RUNNEL_ASSIGN_OR_RETURN(
        const Node* done,
        rewriter_.graph()->AddNode(
            std::make_shared<NodeDef>(name, no_op, Attrs(), call.def->location), {}, awaited));
    rewriter_.Replace(call, inlined.results, done);
    if (call.effects.must_run()) effects_.push_back(done);
    return OkStatus();
  }

  Rewriter& rewriter_;
  const Origins origins_;
  const std::string prefix_;
  // For nodes that ask for none.
  const std::string device_;
  // What each effect among the nodes must wait for: the control inputs of the calls around it.
  const Controls controls_;
  // The copies that have effects.
  Controls effects_;
};

}  // namespace

StatusOr<FunctionBody> InlineCalls(FunctionBody function, Origins origins) {
  if (std::ranges::none_of(function.graph->nodes(), IsCall)) return function;
  Rewriter rewriter(function);
  RUNNEL_RETURN_IF_ERROR(Inliner(rewriter, origins, "", "", {}).CopyAll());
  return rewriter.Finish();
}

}  // namespace runnel
