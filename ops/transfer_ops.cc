// Ops that take values out of a compiled graph, or bring them in.

#include "runnel/ops/common.h"

namespace runnel {
namespace {

RUNNEL_OP("_Retval")
    .Doc("Makes the input a result of the graph, when that is compiled as a function.")
    .Input("input: T")
    .Attr("T: type")
    .Attr("index: int >= 0")
    .Trait(OpTrait::kCompilerOnly)
    .ShapeFn(NoOutputs);

void Transfer(OpBuilder& op) {
  op.Attr("tensor_name: string")
      .Attr("send_device: string = ''")
      .Attr("send_device_incarnation: int = 0")
      .Attr("recv_device: string = ''")
      .Attr("client_terminated: bool = false")
      .Trait(OpTrait::kSideEffect)
      .Trait(OpRole::kTransfer);
}

void Send(OpBuilder& op) {
  op.Input("tensor: T").Attr("T: type").With(Transfer).ShapeFn(NoOutputs);
}

void Receive(OpBuilder& op) {
  op.Output("tensor: tensor_type")
      .Attr("tensor_type: type")
      .Attr("shape: shape = unknown")
      .With(Transfer)
      .ShapeFn([](ShapeContext& c) { return c.SetOutputs({c.attrs().Get<Shape>("shape")}); });
}

RUNNEL_OP("_Send").Doc("Gives the tensor to the run's rendezvous.").With(Send);
RUNNEL_OP("_HostSend").Doc("The same as _Send.").With(Send);
RUNNEL_OP("_Recv").Doc("Waits for a tensor from the run's rendezvous.").With(Receive);
RUNNEL_OP("_HostRecv").Doc("The same as _Recv.").With(Receive);

}  // namespace
}  // namespace runnel
