// The plugins that claim fused matmuls, convolutions and attention, and the calls to them.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runnel/core/framework/kernel_registry.h"
#include "runnel/plugins/api/plugin.h"

namespace runnel {

struct Provider {
  std::string name;
  KernelSource source;
  RunnelProviderDef def;
};

// Thread-safe, as is ProvidersFor. A provider is never removed.
void RegisterProvider(Provider provider);
// Those that the host lets claim, in the order in which they win ties: the bundled one first.
std::vector<const Provider*> ProvidersFor(const KernelHost& host);

// Fills in the functions that only providers use.
void AddProviderFunctions(RunnelHost& host);

// How a provider wants its constant operand, which is a claimed node's input 1.
struct PackingRequest {
  std::string layout;
  int64_t bytes;
  bool is_reversible;
};

// What a provider has prepared for an offer. Thread-safe.
class PreparedClaim {
 public:
  // Called from any task of a run. It must not throw.
  using Finish = FunctionRef<void(int worker, const RunnelBlock& block)>;

  // UNIMPLEMENTED if the provider declines after all.
  static StatusOr<std::shared_ptr<const PreparedClaim>> Create(
      const Provider& provider, std::shared_ptr<const RunnelOffer> offer,
      internal::PrepareCall call);

  const Provider& provider() const { return *provider_; }
  int64_t scratch_bytes() const { return scratch_bytes_; }
  const std::optional<PackingRequest>& packing() const { return packing_; }

  Status Run(KernelContext& ctx, Finish finish) const;
  Status Pack(KernelContext& ctx, const void* b, void* packed) const;
  void Unpack(const void* packed, void* b) const;

 private:
  const Provider* provider_ = nullptr;
  // It comes before the state, which may refer to it to the end.
  std::shared_ptr<const RunnelOffer> offer_;
  std::shared_ptr<void> state_;
  int64_t scratch_bytes_ = 0;
  std::optional<PackingRequest> packing_;
};

}  // namespace runnel
