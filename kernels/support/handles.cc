#include "runnel/kernels/support/handles.h"

#include "runnel/core/framework/kernel_call.h"
#include "runnel/core/runtime/resource_manager.h"

namespace runnel {

Kernel HandleKernel(const PrepareContext& ctx,
                    FunctionRef<std::shared_ptr<Resource>(const std::string& name)> create) {
  const internal::PrepareCall& call = ctx.call();
  const auto& container = ctx.attrs().Get<std::string>("container");
  const auto& shared_name = ctx.attrs().Get<std::string>("shared_name");
  const std::string& name = shared_name.empty() ? call.node.name : shared_name;
  ResourceManager& resources = shared_name.empty() || container == kLocalContainer
                                   ? call.host.private_resources
                                   : call.host.shared_resources;
  const ResourceHandle handle = {
      .resource = resources.FindOrCreate(container, name, [&] { return create(name); }),
      .type = call.outputs[0].handle};
  return [handle](KernelContext& run) {
    run.output<ResourceHandle>(0)[0] = handle;
    return OkStatus();
  };
}

}  // namespace runnel
