// Ops that add margins to a tensor. A negative margin crops it.

#include <algorithm>

#include "runnel/cc/onnx/ops/indices.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel::onnx {
namespace {

// How much to add before and after each axis.
class Margins {
 public:
  // Of two vectors.
  Margins(Output before, Output after) : before_(std::move(before)), after_(std::move(after)) {}
  Margins(const Scope& s, const Integers& before, const Integers& after)
      : Margins(s.AsOutput(before), s.AsOutput(after)) {
    pairs_.emplace();
    for (size_t axis = 0; axis < before.size(); ++axis) {
      for (const int64_t margin : {before[axis], after[axis]}) {
        Require(margin >= -kMaxElements && margin <= kMaxElements, "the pad ", margin,
                " is out of range");
        pairs_->push_back(std::max<int64_t>(margin, 0));
        crops_known_ |= margin < 0;
      }
    }
  }

  // What the positive ones add to an axis, if that is known.
  std::optional<int64_t> Added(int64_t axis) const {
    if (!pairs_) return std::nullopt;
    return (*pairs_)[2 * axis] + (*pairs_)[2 * axis + 1];
  }
  bool MayAdd() const {
    return !pairs_ || std::ranges::any_of(*pairs_, [](int64_t margin) { return margin > 0; });
  }

  // The positive ones, with a row for each axis.
  Output Paddings(const Scope& s) const {
    if (!pairs_) return ops::Maximum(s, ops::Pack(s, {before_, after_}, {.axis = 1}), 0);
    return s.AsOutput(IntegerTensor(DType::kInt64, {std::ssize(*pairs_) / 2, 2}, *pairs_));
  }

  // Applies the negative ones.
  Output Crop(const Scope& s, const Output& x) const {
    if (pairs_ && !crops_known_) return x;
    const Output begin = -ops::Minimum(s, before_, 0);
    const Output sizes = ShapeOf(s, x) - begin + ops::Minimum(s, after_, 0);
    // This refuses a size of -1, which to Slice would mean the rest.
    return ops::Slice(s, x, begin, ops::BroadcastArgs(s, sizes, sizes));
  }

 private:
  Output before_;
  Output after_;
  std::optional<Integers> pairs_;
  bool crops_known_ = false;
};

Margins MarginsOf(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  Require(node.has_input(1) || node.Has("pads"), "it has no pads");
  const std::optional<Integers> pads = node.has_input(1) ? node.integers(1) : node.Ints("pads");
  const bool has_axes = node.has_input(3);
  const std::optional<Integers> named = has_axes ? node.integers(3) : std::nullopt;
  if (pads && (!has_axes || (named && x.shape().has_rank()))) {
    const int rank = x.shape().has_rank()
                         ? RankOf(x)
                         : static_cast<int>(std::min<size_t>(pads->size() / 2, kMaxRank));
    const Integers axes = named ? DistinctAxes(*named, rank) : Iota(0, rank);
    Require(pads->size() == 2 * axes.size(), "it has ", pads->size(), " pads for ", axes.size(),
            " axes");
    Integers before(rank), after(rank);
    for (size_t i = 0; i < axes.size(); ++i) {
      before[axes[i]] = (*pads)[i];
      after[axes[i]] = (*pads)[axes.size() + i];
    }
    return {s, before, after};
  }
  Outputs halves = ops::Split(s, 0, pads ? s.AsOutput(*pads) : VectorInput(s, node, 1), 2);
  for (Output& half : halves) {
    if (has_axes) half = AtAxes(s, ops::ZerosLike(s, ShapeOf(s, x)), VectorInput(s, node, 3), half);
  }
  return {halves[0], halves[1]};
}

// Empty for zero, which convolutions and pools can add themselves.
Output PadValue(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  if (!node.has_input(2)) {
    const float value = node.Float("value", 0);
    return value == 0 ? Output() : ScalarLike(s, value, x);
  }
  const std::optional<Tensor> known = node.constant(2);
  const bool is_zero = known && IsTriviallyCopyable(x.dtype()) && known->num_elements() == 1 &&
                       SameBits(*known, *Tensor::Zeros(x.dtype(), known->shape()));
  return is_zero ? Output() : AsScalar(s, node.input(2));
}

Output PadWithValue(const Scope& s, Output x, const Margins& margins, const Output& value) {
  if (margins.MayAdd()) {
    x = value.empty() ? ops::Pad(s, x, margins.Paddings(s))
                      : ops::PadV2(s, x, margins.Paddings(s), value);
  }
  return margins.Crop(s, x);
}

// Repeats the border, or else the whole axis.
Output PadByGathering(const Scope& s, Output x, const Margins& margins, bool repeats_border) {
  const Output paddings = margins.Paddings(s);
  const int64_t rank =
      x.shape().has_rank() || paddings.shape().dim(0) < 0 ? RankOf(x) : paddings.shape().dim(0);
  Require(rank <= kMaxRank && paddings.shape().IsCompatibleWith({rank, 2}),
          "it needs two pads for each axis");
  for (int axis = 0; axis < rank; ++axis) {
    const std::optional<int64_t> added = margins.Added(axis);
    if (added == 0) continue;
    const Output size = SizeAt(s, x, axis);
    const Output before = paddings[{axis, 0}];
    const int64_t padded = added ? AddSizes(x.shape().dim(axis), *added) : kUnknownDim;
    const Output places =
        Positions(s, padded >= 0 ? s.AsOutput(padded) : before + size + paddings[{axis, 1}]) -
        before;
    const Output sources = repeats_border ? ops::Maximum(s, ops::Minimum(s, places, size - 1), 0)
                                          : ops::FloorMod(s, places, ops::Maximum(s, size, 1));
    x = ops::GatherV2(s, x, sources, axis);
  }
  return x;
}

Outputs Pad(const Scope& s, const OnnxNode& node) {
  const Margins margins = MarginsOf(s, node);
  const std::string mode = node.String("mode", "constant");
  if (mode == "constant") return {PadWithValue(s, node.input(0), margins, PadValue(s, node))};
  Require(mode == "reflect" || mode == "edge" || mode == "wrap", "the mode '", mode,
          "' is unknown");
  const Output x = margins.Crop(s, node.input(0));
  if (!margins.MayAdd()) return {x};
  if (mode == "reflect") return {ops::MirrorPad(s, x, margins.Paddings(s), "REFLECT")};
  return {PadByGathering(s, x, margins, /*repeats_border=*/mode == "edge")};
}
RUNNEL_ONNX_OP("Pad", Pad,
               {.attributes = "mode pads value",
                .untrained_inputs = {2},
                .note = "A reflected margin must be smaller than its axis."});

Outputs CenterCropPad(const Scope& s, const OnnxNode& node) {
  const Output& x = node.input(0);
  const Output sizes = ShapeOf(s, x);
  const Integers axes =
      DistinctAxes(node.Has("axes") ? node.Ints("axes") : Iota(0, RankOf(x)), RankOf(x));
  const Output growth = AtAxes(s, sizes, s.AsOutput(axes), VectorInput(s, node, 1)) - sizes;
  const Output before = growth / 2;
  return {PadWithValue(s, x, {before, growth - before}, {})};
}
RUNNEL_ONNX_OP("CenterCropPad", CenterCropPad, {.attributes = "axes"});

}  // namespace
}  // namespace runnel::onnx
