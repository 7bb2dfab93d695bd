#include "runnel/core/runtime/plugins/plugin_registrar.h"

#include <algorithm>
#include <cstddef>
#include <optional>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/op_registry.h"
#include "runnel/core/runtime/plugins/plugin_context.h"
#include "runnel/core/runtime/plugins/providers.h"

struct RunnelRegistrar {
  std::vector<std::unique_ptr<runnel::OpDef>> ops;
  std::vector<std::pair<std::string, runnel::PrepareFunction>> kernels;
  std::optional<RunnelProviderDef> provider;
  runnel::Status first_mistake;
};

namespace runnel {
namespace {

// The layouts of ABI version 1. Later versions add members after these, and move none.
static_assert(offsetof(RunnelTensor, data) == 32);
static_assert(offsetof(RunnelOpDef, infer_shapes) == 56);
static_assert(offsetof(RunnelKernelDef, destroy) == 32);
static_assert(offsetof(RunnelHost, check_interrupted) == 144);
static_assert(offsetof(RunnelPlugin, initialize) == 24);
// And of version 2. The first four never grow.
static_assert(sizeof(RunnelOperand) == 32);
static_assert(sizeof(RunnelBatchAxis) == 32);
static_assert(sizeof(RunnelWindowAxis) == 48);
static_assert(sizeof(RunnelPostOp) == 112);
static_assert(offsetof(RunnelMatMul, batch_axes) == 112);
static_assert(offsetof(RunnelConvolution, b) == 168);
static_assert(offsetof(RunnelOffer, builtin_cost) == 128);
static_assert(offsetof(RunnelClaim, num_post_ops) == 24);
static_assert(offsetof(RunnelBlock, row_stride) == 56);
static_assert(offsetof(RunnelProviderDef, destroy) == 48);
static_assert(offsetof(RunnelHost, finish) == 176);

Status AddOp(RunnelRegistrar& registrar, const RunnelOpDef& op) {
  if (op.struct_size < sizeof(RunnelOpDef) || op.name == nullptr || op.infer_shapes == nullptr) {
    return InvalidArgument("an op lacks its struct_size, its name or its shape function");
  }
  const bool repeated = std::ranges::any_of(
      registrar.ops,
      [&](const std::unique_ptr<OpDef>& earlier) { return earlier->name == op.name; });
  if (repeated || FindOp(op.name).status().code() != StatusCode::kNotFound) {
    return AlreadyExists("there is already an op named ", op.name);
  }
  OpBuilder builder(op.name);
  builder.Doc(op.doc ? op.doc : "");
  for (const auto* spec = op.inputs; spec && *spec; ++spec) builder.Input(*spec);
  for (const auto* spec = op.outputs; spec && *spec; ++spec) builder.Output(*spec);
  for (const auto* spec = op.attrs; spec && *spec; ++spec) builder.Attr(*spec);
  if (op.flags & RUNNEL_OP_HAS_SIDE_EFFECT) builder.Trait(OpTrait::kSideEffect);
  builder.ShapeFn([infer = op.infer_shapes](ShapeContext& c) {
    RunnelContext context = {.inferring = &c};
    return context.Outcome(infer(&context));
  });
  RUNNEL_ASSIGN_OR_RETURN(std::unique_ptr<OpDef> def, builder.Build());
  registrar.ops.push_back(std::move(def));
  return OkStatus();
}

StatusOr<Kernel> Prepare(const RunnelKernelDef& kernel, PrepareContext& ctx) {
  std::shared_ptr<void> state;
  if (kernel.prepare != nullptr) {
    RunnelContext context = {.preparing = &ctx};
    void* made = nullptr;
    RUNNEL_RETURN_IF_ERROR(context.Outcome(kernel.prepare(&context, &made)));
    state = std::shared_ptr<void>(made, kernel.destroy ? kernel.destroy : [](void*) {});
  }
  return [run = kernel.run, state](KernelContext& running) {
    RunnelContext context = {.running = &running};
    return context.Outcome(run(&context, state.get()));
  };
}

Status AddKernel(RunnelRegistrar& registrar, const RunnelKernelDef& kernel) {
  if (kernel.struct_size < sizeof(RunnelKernelDef) || kernel.op == nullptr ||
      kernel.run == nullptr) {
    return InvalidArgument("a kernel lacks its struct_size, its op or its run function");
  }
  registrar.kernels.emplace_back(kernel.op,
                                 [kernel](PrepareContext& ctx) { return Prepare(kernel, ctx); });
  return OkStatus();
}

Status AddProvider(RunnelRegistrar& registrar, const RunnelProviderDef& provider) {
  if (provider.struct_size < sizeof(RunnelProviderDef) || provider.claim == nullptr ||
      provider.run == nullptr) {
    return InvalidArgument("the provider lacks its struct_size, its claim or its run function");
  }
  if (registrar.provider) return AlreadyExists("a plugin can have only one provider");
  registrar.provider = provider;
  return OkStatus();
}

template <typename Def, Status (*Add)(RunnelRegistrar&, const Def&)>
void Register(RunnelRegistrar* registrar, const Def* def) noexcept {
  if (!registrar->first_mistake.ok()) return;
  registrar->first_mistake = CatchExceptions([&] { return Add(*registrar, *def); });
}

}  // namespace

const RunnelHost& PluginHostTable() {
  static const RunnelHost kHost = [] {
    RunnelHost host = {};
    host.struct_size = sizeof(RunnelHost);
    host.abi_version = RUNNEL_ABI_VERSION;
    host.register_op = Register<RunnelOpDef, AddOp>;
    host.register_kernel = Register<RunnelKernelDef, AddKernel>;
    host.register_provider = Register<RunnelProviderDef, AddProvider>;
    AddContextFunctions(host);
    AddProviderFunctions(host);
    return host;
  }();
  return kHost;
}

Status RegisterPlugin(const RunnelPlugin& plugin, KernelSource source) {
  RunnelRegistrar registrar;
  plugin.initialize(&registrar);
  RUNNEL_RETURN_IF_ERROR(registrar.first_mistake);
  for (auto& [op, prepare] : registrar.kernels) {
    RegisterKernel(op, source, plugin.name, std::move(prepare));
  }
  if (registrar.provider) RegisterProvider({plugin.name, source, *registrar.provider});
  for (std::unique_ptr<OpDef>& op : registrar.ops) {
    const std::string name = op->name;
    op->file = absl::StrCat("the plugin ", plugin.name);
    RegisterOp(name, std::move(op));
  }
  return OkStatus();
}

}  // namespace runnel
