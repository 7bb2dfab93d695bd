#include "runnel/core/runtime/eager_op.h"

#include <algorithm>

#include "runnel/core/base/cpu.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/graph/lower.h"
#include "runnel/core/graph/rewriter.h"
#include "runnel/core/runtime/resource_manager.h"

namespace runnel {
namespace {

// In a graph, such a resource belongs to its node. Here, each call stands for a node of its own.
bool MakesPrivateResource(const Attrs& attrs) {
  return attrs.Find("shared_name") != nullptr &&
         (attrs.Get<std::string>("shared_name").empty() ||
          attrs.Get<std::string>("container") == kLocalContainer);
}

}  // namespace

EagerOp::EagerOp(NodeDef def, const KernelHost& host)
    : def_(std::make_shared<NodeDef>(std::move(def))), host_(host) {}

StatusOr<std::shared_ptr<const EagerOp>> EagerOp::Prepare(NodeDef def,
                                                          std::span<const Tensor> inputs,
                                                          const KernelHost& host) {
  auto op = std::make_shared<EagerOp>(std::move(def), host);
  if (op->def_->op->Has(OpTrait::kFed)) {
    return op->def_->Blame(
        {StatusCode::kInvalidArgument, "nothing can be fed under an eager Scope; pass a value"});
  }
  const auto graph = std::make_shared<Graph>();
  std::vector<Endpoint> arguments;
  for (const Tensor& input : inputs) {
    op->input_slots_.push_back(static_cast<int>(arguments.size()));
    op->input_dtypes_.push_back(input.dtype());
    op->input_shapes_.push_back(input.shape());
    arguments.push_back(graph->AddArgument("input", ValueInfo::Of(input).WithoutValue()));
  }
  RUNNEL_ASSIGN_OR_RETURN(const Node* node, graph->AddNode(op->def_, arguments));
  op->num_outputs_ = node->num_outputs();
  op->makes_resource_ = MakesPrivateResource(op->def_->attrs);
  if (!MayLower(*node)) return op;

  RUNNEL_ASSIGN_OR_RETURN(const FunctionBody lowered,
                          Lower({graph, arguments, OutputsOf(*node), {node}}));
  RUNNEL_ASSIGN_OR_RETURN(Plan plan, BuildPlan(lowered, InfosOf(arguments), host));
  op->lowered_.emplace(std::move(plan), host);
  return op;
}

bool EagerOp::Fits(std::span<const Tensor> inputs) const {
  return std::ranges::equal(inputs, input_shapes_, {}, &Tensor::shape);
}

Status EagerOp::RunKernel(std::span<const Tensor> inputs, std::span<Tensor> outputs) const {
  const RunControl unlimited;
  if (lowered_) return lowered_->Run(inputs, outputs, unlimited);
  const auto run = [&](DynamicStep& step, const KernelHost& host) {
    return step.Run({.node = *def_,
                     .slots = inputs.data(),
                     .input_slots = input_slots_,
                     .outputs = outputs,
                     .expected_outputs = {},
                     .scratch = nullptr,
                     .host = host,
                     .control = unlimited});
  };
  if (!makes_resource_) return run(step_, host_);
  ResourceManager own;
  DynamicStep once;
  return run(once, {host_.threads, host_.buffers, own, own, host_.use_plugins, host_.optimize,
                    host_.readable_folders, host_.pipeline, host_.weights, host_.kernels});
}

Status EagerOp::Run(std::span<const Tensor> inputs, std::span<Tensor> outputs) const {
  const FlushDenormals flush;
  RUNNEL_RETURN_IF_ERROR(RunKernel(inputs, outputs));
  return RetainAll(outputs);
}

}  // namespace runnel
