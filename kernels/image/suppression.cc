// Non-maximum suppression.

#include <cmath>
#include <queue>

#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

// Corners may come in either order.
float Overlap(const float* a, const float* b) {
  const auto shared = [&](int side) {
    return std::max(std::min(std::max(a[side], a[side + 2]), std::max(b[side], b[side + 2])) -
                        std::max(std::min(a[side], a[side + 2]), std::min(b[side], b[side + 2])),
                    0.0F);
  };
  const auto area = [](const float* box) {
    return std::abs(box[2] - box[0]) * std::abs(box[3] - box[1]);
  };
  if (area(a) <= 0 || area(b) <= 0) return 0;
  const float intersection = shared(0) * shared(1);
  return intersection / (area(a) + area(b) - intersection);
}

struct Candidate {
  float score;
  int64_t index;
  const float* box;
  // How many of the picked boxes the score already accounts for.
  size_t compared = 0;
  int64_t label = 0;

  friend bool operator<(const Candidate& a, const Candidate& b) {
    return a.score == b.score ? a.index > b.index : a.score < b.score;
  }
};

struct Rules {
  int64_t limit;
  float overlap;
  float score = -INFINITY;
  float sigma = 0;
  // Whether a candidate has its overlap with each of the others in place of a box.
  bool has_overlaps = false;
};

StatusOr<std::vector<Candidate>> Pick(std::vector<Candidate> candidates, const Rules& rules) {
  const bool is_in_range = rules.has_overlaps || (rules.overlap >= 0 && rules.overlap <= 1);
  if (rules.limit < 0 || !is_in_range || !(rules.sigma >= 0)) {
    return InvalidArgument("iou_threshold must be in [0, 1], and no size or sigma negative");
  }
  std::erase_if(candidates, [&](const Candidate& each) { return !(each.score > rules.score); });
  std::priority_queue queue(std::less<>(), std::move(candidates));
  std::vector<Candidate> picked;
  while (std::ssize(picked) < rules.limit && !queue.empty()) {
    Candidate best = queue.top();
    queue.pop();
    const float original = best.score;
    for (size_t i = picked.size(); i-- > best.compared && best.score > rules.score;) {
      const float overlap =
          rules.has_overlaps ? best.box[picked[i].index] : Overlap(best.box, picked[i].box);
      if (rules.sigma > 0) {
        best.score *= std::exp(-0.5F / rules.sigma * overlap * overlap);
      } else if (overlap > rules.overlap) {
        best.score = NAN;
      }
    }
    best.compared = picked.size();
    if (best.score == original) {
      picked.push_back(best);
    } else if (best.score > rules.score) {
      queue.push(best);
    }
  }
  return picked;
}

// Later versions have more inputs and outputs.
Status Suppress(KernelContext& ctx) {
  Rules rules = {.limit = ctx.input<int32_t>(2)[0],
                 .overlap = ctx.num_inputs() > 3 ? ctx.input<float>(3)[0]
                                                 : ctx.attrs().Get<float>("iou_threshold"),
                 .has_overlaps = ctx.call().node.InputDef(0).name == "overlaps"};
  if (ctx.num_inputs() > 4) rules.score = ctx.input<float>(4)[0];
  if (ctx.num_inputs() > 5) rules.sigma = ctx.input<float>(5)[0];
  const std::span<const float> scores = ctx.input<float>(1);
  std::vector<Candidate> candidates(scores.size());
  for (int64_t i = 0; i < std::ssize(scores); ++i)
    candidates[i] = {scores[i], i, ctx.input<float>(0).data() + ctx.input(0).shape().dim(1) * i};
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Candidate> picked, Pick(std::move(candidates), rules));
  const auto outputs = static_cast<int>(ctx.call().outputs.size());
  const bool pads = outputs > 1 && ctx.attrs().Get<bool>("pad_to_max_output_size");
  for (int i = 0; i < std::max(outputs - 1, 1); ++i) {
    RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(i, {pads ? rules.limit : std::ssize(picked)}));
    ClearOutput(ctx, i);
  }
  for (size_t i = 0; i < picked.size(); ++i) {
    ctx.output<int32_t>(0)[i] = static_cast<int32_t>(picked[i].index);
    if (outputs > 2) ctx.output<float>(1)[i] = picked[i].score;
  }
  if (outputs > 1) IndexWriter(ctx, outputs - 1).Set(0, std::ssize(picked));
  return OkStatus();
}
RUNNEL_KERNEL("NonMaxSuppression", Suppress);
RUNNEL_KERNEL("NonMaxSuppressionV2", Suppress);
RUNNEL_KERNEL("NonMaxSuppressionV3", Suppress);
RUNNEL_KERNEL("NonMaxSuppressionV4", Suppress);
RUNNEL_KERNEL("NonMaxSuppressionV5", Suppress);
RUNNEL_KERNEL("NonMaxSuppressionWithOverlaps", Suppress);

// The boxes that are picked in any class of one image, best first.
StatusOr<std::vector<Candidate>> PickInImage(const KernelContext& ctx, int64_t image) {
  const Rules rules = {.limit = ctx.input<int32_t>(2)[0],
                       .overlap = ctx.input<float>(4)[0],
                       .score = ctx.input<float>(5)[0]};
  const int64_t count = ctx.input(1).shape().dim(1);
  const int64_t classes = ctx.input(1).shape().dim(2);
  const bool shares_boxes = ctx.input(0).shape().dim(2) == 1;
  std::vector<Candidate> all;
  for (int64_t label = 0; label < classes && count > 0; ++label) {
    std::vector<Candidate> candidates(count);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t at = (image * count + i) * classes + label;
      candidates[i] = {ctx.input<float>(1)[at], i,
                       ctx.input<float>(0).data() + 4 * (shares_boxes ? at / classes : at), 0,
                       label};
    }
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<Candidate> picked,
                            Pick(std::move(candidates), rules));
    all.insert(all.end(), picked.begin(), picked.end());
  }
  std::ranges::stable_sort(all, std::greater(), &Candidate::score);
  return all;
}

Status SuppressByClass(KernelContext& ctx) {
  for (const int output : {0, 1, 2}) ClearOutput(ctx, output);
  const int64_t room = ctx.output(1).shape().dim(1);
  const bool clips = ctx.attrs().Get<bool>("clip_boxes");
  for (int64_t image = 0; image < ctx.output(3).num_elements(); ++image) {
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<Candidate> picked, PickInImage(ctx, image));
    const int64_t count = std::min(room, std::ssize(picked));
    IndexWriter(ctx, 3).Set(image, count);
    for (int64_t i = 0, at = image * room; i < count; ++i, ++at) {
      for (int c = 0; c < 4; ++c)
        ctx.output<float>(0)[4 * at + c] =
            clips ? std::clamp(picked[i].box[c], 0.0F, 1.0F) : picked[i].box[c];
      ctx.output<float>(1)[at] = picked[i].score;
      ctx.output<float>(2)[at] = static_cast<float>(picked[i].label);
    }
  }
  return OkStatus();
}
RUNNEL_KERNEL("CombinedNonMaxSuppression", SuppressByClass);

Status ListByClass(KernelContext& ctx) {
  const Rules rules = {.limit = ctx.input<int64_t>(2)[0],
                       .overlap = ctx.input<float>(3)[0],
                       .score = ctx.input<float>(4)[0]};
  const std::span<const float> boxes = ctx.input<float>(0), scores = ctx.input<float>(1);
  const int64_t classes = ctx.input(1).shape().dim(1), count = ctx.input(1).shape().dim(2);
  Integers rows;
  for (int64_t list = 0; list * count < std::ssize(scores); ++list) {
    const int64_t image = list / classes;
    std::vector<Candidate> candidates;
    for (int64_t i = 0; i < count; ++i) {
      const float score = scores[list * count + i];
      if (score > rules.score) candidates.push_back({score, i, &boxes[4 * (image * count + i)]});
    }
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<Candidate> picked,
                            Pick(std::move(candidates), rules));
    for (const Candidate& each : picked)
      rows.insert(rows.end(), {image, list % classes, each.index});
  }
  return SetIndexOutput(ctx, 0, {std::ssize(rows) / 3, 3}, rows);
}
RUNNEL_KERNEL("RunnelNonMaxSuppressionByClass", ListByClass);

}  // namespace
}  // namespace runnel
