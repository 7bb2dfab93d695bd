// Ops whose signatures are awkward to wrap.

#include "runnel/extension.h"

namespace runnel {
namespace {

Status Anything(ShapeContext& /*c*/) { return OkStatus(); }

RUNNEL_OP("Awkward")
    .Doc("Ends a line with a backslash \\\nand goes on.")
    .Input("default: T")
    .Input("scope: N * int32")
    .Output("first: T")
    .Output("rest: Count * bool")
    .Output("last: string")
    .Attr("T: type")
    .Attr("N: int")
    .Attr("Count: int")
    .Attr("rate: float = 0.1")
    .Attr("bound: float = -inf")
    .Attr("text: string = 'a \"quote\"'")
    .Attr("sizes: list(int) = [1, -2]")
    .Attr("shape: shape = [-1, 3]")
    .Attr("types: list(type) = [half]")
    .ShapeFn(Anything);

RUNNEL_OP("_Hidden").Doc("Internal.").Output("y: float").ShapeFn(Anything);

}  // namespace
}  // namespace runnel
