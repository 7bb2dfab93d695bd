// The kernels that decode images are in training/images, so that only programs which ask for them
// link libpng and libjpeg-turbo. These decline every node, and so are heard only without those.

#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

StatusOr<Kernel> Decline(PrepareContext& /*ctx*/) {
  return Unimplemented("to decode images, add @runnel//:images to the program's deps");
}
RUNNEL_KERNEL("DecodeJpeg", Decline);
RUNNEL_KERNEL("DecodePng", Decline);

}  // namespace
}  // namespace runnel
