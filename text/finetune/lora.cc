#include "runnel/text/finetune/lora.h"

#include "runnel/cc/graph/operators.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/core/base/errors.h"
#include "runnel/text/finetune/lora_layers.h"

namespace runnel::text {

nn::Layer internal::WithLowRank(const nn::Layer& layer, const Input& a, const Input& b,
                                double scale) {
  return [=](const Scope& s, const Output& x) {
    // The scale goes where there are the fewest elements.
    const Output narrow = ops::BatchMatMulV2(s, x, a, {.adj_y = true}) * scale;
    const Output y = layer(s, x);
    return ops::BatchMatMulV2(s, narrow, b, {.adj_y = true}) + y;
  };
}

Status internal::CheckFit(const Lora& lora, const std::vector<LinearModule>& modules) {
  std::map<std::string, Shape> shapes;
  for (const LinearModule& each : modules) shapes[PeftName(each.name)] = {each.units, each.inputs};
  for (const auto& [name, pair] : lora.modules) {
    const auto found = shapes.find(name);
    if (found == shapes.end())
      return InvalidArgument("the adapter is for '", name, "', a layer that the model lacks");
    if (const Shape shape = {pair.b.shape().dim(0), pair.a.shape().dim(1)};
        shape != found->second) {
      return InvalidArgument("the adapter is for another model: its '", name, "' is ", shape,
                             ", not ", found->second);
    }
  }
  return OkStatus();
}

StatusOr<Adapter> LoadAdapter(const std::string& folder,
                              const std::vector<std::string>& readable_folders) {
  RUNNEL_ASSIGN_OR_RETURN(internal::Lora read, internal::ReadLora(folder, readable_folders));
  const auto lora = std::make_shared<const internal::Lora>(std::move(read));
  const auto wrap = [lora](const Scope& s, const LinearModule& module, const nn::Layer& layer) {
    const auto found = lora->modules.find(internal::PeftName(module.name));
    if (found == lora->modules.end()) return layer;
    return internal::WithLowRank(layer, s.AsOutput(found->second.a), s.AsOutput(found->second.b),
                                 lora->scale());
  };
  const auto check = [lora, folder](const std::vector<LinearModule>& modules) {
    return internal::CheckFit(*lora, modules).WithContext(folder);
  };
  return Adapter{wrap, check};
}

}  // namespace runnel::text
