#include "runnel/core/runtime/pipeline.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_join.h"
#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/graph/lower.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/graph/rewriter.h"
#include "runnel/core/runtime/dump.h"

namespace runnel {

StatusOr<Pipeline> Pipeline::Create(std::span<const Pass> passes, CompilerOptions options) {
  if (options.precision < Precision::kF32 || options.precision > Precision::kBf16)
    return InvalidArgument("there is no such precision");
  Pipeline pipeline;
  pipeline.passes_.assign(passes.begin(), passes.end());
  for (const std::string& name : options.disabled_passes) {
    if (std::ranges::count(passes, name, &Pass::name) == 0) {
      return InvalidArgument("there is no pass '", name, "'; the passes are: ",
                             absl::StrJoin(passes, ", ", [](std::string* out, const Pass& pass) {
                               *out += pass.name;
                             }));
    }
    std::erase_if(pipeline.passes_, [&](const Pass& pass) { return pass.name == name; });
  }
  const char* const folder = std::getenv("RUNNEL_DUMP_FOLDER");
  if (options.dump_folder.empty() && folder != nullptr) options.dump_folder = folder;
  pipeline.options_ = std::move(options);
  return pipeline;
}

void Pipeline::Dump(std::string_view pass, const FunctionBody& function) const {
  if (!options_.dump_folder.empty())
    DumpFunction(options_.dump_folder, options_.graph_name, pass, function);
}

StatusOr<FunctionBody> Pipeline::Lower(FunctionBody function) const {
  Dump("prune", function);
  RUNNEL_ASSIGN_OR_RETURN(function, Flatten(std::move(function)));
  Dump("inline", function);
  RUNNEL_ASSIGN_OR_RETURN(function, LowerNodes(std::move(function)));
  Dump("lower", function);
  return function;
}

StatusOr<FunctionBody> Pipeline::OptimizeForAnyShape(FunctionBody lowered,
                                                     const KernelHost& host) const {
  return CatchExceptions([&] {
    const std::vector<ValueInfo> arguments = InfosOf(lowered.arguments);
    for (const Pass& pass : passes_) {
      if (pass.suits_any_shape) lowered = pass.run(lowered, {arguments, options_, host});
    }
    Dump("any_shape", lowered);
    return RemoveDeadNodes(lowered);
  });
}

StatusOr<FunctionBody> Pipeline::Optimize(FunctionBody lowered,
                                          std::span<const ValueInfo> arguments,
                                          const KernelHost& host) const {
  return CatchExceptions([&] {
    for (const Pass& pass : passes_) {
      FunctionBody rewritten = pass.run(lowered, {arguments, options_, host});
      // A pass may learn more of the shapes, but keeps the signature's types.
      RUNNEL_DCHECK(DTypesOf(rewritten.arguments) == DTypesOf(lowered.arguments));
      RUNNEL_DCHECK(DTypesOf(rewritten.results) == DTypesOf(lowered.results));
      lowered = std::move(rewritten);
      Dump(pass.name, lowered);
    }
    return RemoveDeadNodes(lowered);
  });
}

}  // namespace runnel
