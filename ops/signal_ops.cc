// Complex numbers and Fourier transforms.

#include "runnel/ops/common.h"

namespace runnel {
namespace {

RUNNEL_OP("Conj")
    .Doc("The complex conjugate.")
    .Input("input: T")
    .Output("output: T")
    .Attr("T: {complex64, complex128}")
    .ShapeFn(SameAsFirstInput);

}  // namespace
}  // namespace runnel
