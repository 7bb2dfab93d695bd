#include "runnel/core/runtime/plugins/providers.h"

#include <algorithm>
#include <list>
#include <mutex>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/runtime/plugins/plugin_context.h"

namespace runnel {

struct ProviderCall {
  // In prepare, where a request goes. Null if b cannot be packed.
  std::optional<PackingRequest>* packing = nullptr;
  // In a run.
  bool is_packed = false;
  const PreparedClaim::Finish* finish = nullptr;
};

namespace {

struct ProviderTable {
  std::mutex mutex;
  std::list<Provider> providers;
};

ProviderTable& GlobalTable() {
  static auto* const kTable = new ProviderTable;
  return *kTable;
}

bool RequestPacking(RunnelContext* context, const char* layout, size_t bytes, bool is_reversible) {
  if (context->claim == nullptr || context->claim->packing == nullptr || layout == nullptr ||
      bytes == 0 || bytes > static_cast<size_t>(kMaxElements))
    return false;
  const auto keep_request = [&] {
    *context->claim->packing = {layout, static_cast<int64_t>(bytes), is_reversible};
    return OkStatus();
  };
  return CatchExceptions(keep_request).ok();
}

const void* OperandData(RunnelContext* context, const RunnelOperand* operand) {
  const int index = operand->input;
  if (context->inferring != nullptr || index < 0) return nullptr;
  const Tensor* tensor = nullptr;
  if (const KernelContext* running = context->running) {
    if (index < running->num_inputs()) tensor = &running->input(index);
  } else if (index < context->preparing->num_inputs()) {
    tensor = context->preparing->constant(index);
  }
  if (tensor == nullptr) return nullptr;
  if (index == 1 && context->claim != nullptr && context->claim->is_packed) return tensor->data();
  return static_cast<const char*>(tensor->data()) + operand->offset * SizeOf(tensor->dtype());
}

void FinishBlock(RunnelContext* context, int32_t worker, const RunnelBlock* block) {
  if (context->claim != nullptr && context->claim->finish != nullptr)
    (*context->claim->finish)(worker, *block);
}

}  // namespace

void RegisterProvider(Provider provider) {
  ProviderTable& table = GlobalTable();
  const std::lock_guard lock(table.mutex);
  const bool is_bundled = provider.source == KernelSource::kBundledPlugin;
  table.providers.insert(is_bundled ? table.providers.begin() : table.providers.end(),
                         std::move(provider));
}

std::vector<const Provider*> ProvidersFor(const KernelHost& host) {
  std::vector<const Provider*> allowed;
  if (!host.use_plugins) return allowed;
  ProviderTable& table = GlobalTable();
  const std::lock_guard lock(table.mutex);
  for (const Provider& provider : table.providers) {
    if (host.kernels == kAutoKernels || host.kernels == provider.name) allowed.push_back(&provider);
  }
  return allowed;
}

void AddProviderFunctions(RunnelHost& host) {
  host.request_packing = RequestPacking;
  host.operand_data = OperandData;
  host.finish = FinishBlock;
}

StatusOr<std::shared_ptr<const PreparedClaim>> PreparedClaim::Create(
    const Provider& provider, std::shared_ptr<const RunnelOffer> offer,
    internal::PrepareCall call) {
  const RunnelProviderDef& def = provider.def;
  auto made = std::make_shared<PreparedClaim>();
  made->provider_ = &provider;
  made->offer_ = std::move(offer);
  if (def.prepare != nullptr) {
    const bool may_pack = made->offer_->b_is_constant && def.pack != nullptr;
    PrepareContext preparing(call);
    ProviderCall claim = {.packing = may_pack ? &made->packing_ : nullptr};
    RunnelContext context = {.preparing = &preparing, .claim = &claim};
    void* state = nullptr;
    RUNNEL_RETURN_IF_ERROR(context.Outcome(def.prepare(&context, made->offer_.get(), &state)));
    made->state_ = std::shared_ptr<void>(state, def.destroy ? def.destroy : [](void*) {});
    made->scratch_bytes_ = call.prepared.scratch_bytes;
    if (made->packing_ && def.unpack == nullptr) made->packing_->is_reversible = false;
  }
  return std::shared_ptr<const PreparedClaim>(std::move(made));
}

Status PreparedClaim::Run(KernelContext& ctx, Finish finish) const {
  ProviderCall claim = {.is_packed = packing_.has_value(), .finish = &finish};
  RunnelContext context = {.running = &ctx, .claim = &claim};
  return context.Outcome(provider_->def.run(&context, offer_.get(), state_.get()));
}

Status PreparedClaim::Pack(KernelContext& ctx, const void* b, void* packed) const {
  RunnelContext context = {.running = &ctx};
  return context.Outcome(provider_->def.pack(&context, offer_.get(), state_.get(), b, packed));
}

void PreparedClaim::Unpack(const void* packed, void* b) const {
  provider_->def.unpack(offer_.get(), state_.get(), packed, b);
}

}  // namespace runnel
