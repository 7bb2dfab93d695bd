#include "runnel/kernels/fused/claimed_params.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace runnel::fused {

ResultSize ResultSizeOf(RunnelOfferKind kind, const RunnelConvolution& convolution) {
  const RunnelWindowAxis& height = convolution.height;
  const RunnelWindowAxis& width = convolution.width;
  if (kind == RUNNEL_OFFER_INPUT_GRADIENT)
    return {convolution.batch * height.input * width.input, convolution.in_channels};
  if (kind == RUNNEL_OFFER_FILTER_GRADIENT) {
    return {height.taps * width.taps * convolution.in_channels / convolution.groups,
            convolution.out_channels};
  }
  return {convolution.batch * height.output * width.output, convolution.out_channels};
}

std::string ClaimedParams::ToString() const {
  return absl::StrFormat("%s with %d of %d post-ops%s: %s", claim->provider().name,
                         claimed_post_ops, offer->num_post_ops,
                         claim->packing() ? ", packed as " + claim->packing()->layout : "",
                         offer->origin != nullptr ? offer->origin->ToString() : parts[0]);
}

void ClaimedPacking::Unpack(const Tensor& packed, void* original) const {
  claim->Unpack(packed.data(), original);
}

std::string ClaimedPacking::ToString() const {
  const RunnelOperand& b = offer->b();
  const RunnelConvolution* const filter = offer->convolution;
  const std::string size =
      filter == nullptr
          ? absl::StrCat(offer->matmul->k, ",", offer->matmul->n)
          : absl::StrFormat("%d,%d,%d/%d,%d", filter->height.taps, filter->width.taps,
                            filter->in_channels, filter->groups, filter->out_channels);
  const PackingRequest request = claim->packing().value_or(PackingRequest());
  return absl::StrFormat("[%s] at %d by %d,%d for offers of kind %d, in %d bytes of %s's %s", size,
                         b.offset, b.row_stride, b.column_stride, offer->kind, request.bytes,
                         claim->provider().name, request.layout);
}

}  // namespace runnel::fused
