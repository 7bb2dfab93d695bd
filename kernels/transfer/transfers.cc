// Sending and receiving.

#include "runnel/core/distributed/rendezvous.h"
#include "runnel/core/framework/run_control.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

StatusOr<const Rendezvous*> RendezvousOf(const KernelContext& ctx) {
  if (const Rendezvous* rendezvous = ctx.call().control.rendezvous()) return rendezvous;
  return FailedPrecondition("the run was given no rendezvous");
}

const std::string& NameOf(const KernelContext& ctx) {
  return ctx.attrs().Get<std::string>("tensor_name");
}

Status Send(KernelContext& ctx) {
  RUNNEL_ASSIGN_OR_RETURN(const Rendezvous* rendezvous, RendezvousOf(ctx));
  return rendezvous->Send(NameOf(ctx), ctx.input(0));
}
RUNNEL_KERNEL("_Send", Send);
RUNNEL_KERNEL("_HostSend", Send);

Status Receive(KernelContext& ctx) {
  RUNNEL_ASSIGN_OR_RETURN(const Rendezvous* rendezvous, RendezvousOf(ctx));
  RUNNEL_ASSIGN_OR_RETURN(const Tensor value, internal::RendezvousAccess::Receive(
                                                  *rendezvous, NameOf(ctx), ctx.call().control));
  return ctx.SetOutput(0, value);
}

StatusOr<Kernel> PrepareReceive(PrepareContext& ctx) {
  ctx.ProvideOutputs();
  return Receive;
}
RUNNEL_KERNEL("_Recv", PrepareReceive);
RUNNEL_KERNEL("_HostRecv", PrepareReceive);

}  // namespace
}  // namespace runnel
