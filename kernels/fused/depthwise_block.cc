// The inverted residual block of MobileNetV2: a convolution that expands the channels, a depthwise
// one, and a pointwise one that projects them back. Either outer stage may be missing.
//
// The two wide tensors between the stages are never stored whole. The block goes down the image a
// band of output lines at a time. It expands the input lines that the band needs into a ring
// buffer, which still holds those shared with the band above, convolves them into a buffer of one
// band, and projects that.

#include "runnel/kernels/fused/depthwise_block.h"

#include "runnel/core/base/dcheck.h"
#include "runnel/core/base/memory.h"
#include "runnel/kernels/fused/convolution_stage.h"
#include "runnel/kernels/fused/work_sharing.h"
#include "runnel/kernels/support/common.h"

namespace runnel::fused {
namespace {

class DepthwiseBlock {
 public:
  DepthwiseBlock(PrepareContext& ctx, const ConvolutionParams* expand, ConvolutionStage depthwise,
                 std::optional<ConvolutionStage> project)
      : depthwise_(std::move(depthwise)),
        project_(std::move(project)),
        height_(depthwise_.window().height),
        input_line_(depthwise_.window().width.input * depthwise_.window().in_channels),
        output_line_(depthwise_.window().width.output * depthwise_.window().in_channels),
        lines_(depthwise_.window().batch * height_.output) {
    RUNNEL_DCHECK(!project_ || IsPointwise(project_->window()));
    if (expand != nullptr) expand_.emplace(*expand, 0);
    const auto cost = [](const ConvolutionStage& stage) { return stage.AsMatMul().flops() / 8; };
    const double total =
        2 * cost(depthwise_) + (expand_ ? cost(*expand_) : 0) + (project_ ? cost(*project_) : 0);
    tasks_ = ctx.TasksFor(lines_, static_cast<int64_t>(total) / lines_);
    // A work item that begins within an image expands again the lines that it shares with the last.
    items_ = std::min(WorkItemsFor(tasks_, total), lines_);
    if (expand_)
      items_ = std::min(items_,
                        std::max<int64_t>(tasks_, std::max(depthwise_.window().batch,
                                                           lines_ * height_.stride / kLinesOfItem) /
                                                      tasks_ * tasks_));
    const int64_t fewest = CeilDiv(kPixelsOfBand, depthwise_.window().width.output);
    band_ = CeilDiv(
        height_.output,
        CeilDiv(height_.output,
                std::max(fewest, kFloatsOfBand / (height_.stride * input_line_ + output_line_))));
    if (expand_)
      ring_lines_ = std::min(
          height_.InputAt(band_ - 1, height_.size - 1) - height_.InputAt(0, 0) + 1, height_.input);
    ring_bytes_ = RoundUp(ring_lines_ * input_line_ * int64_t{sizeof(float)}, kAlignment);
    band_bytes_ = project_ ? RoundUp(band_ * output_line_ * int64_t{sizeof(float)}, kAlignment) : 0;
    padded_bytes_ = expand_ ? expand_->images().scratch_bytes() : 0;
    workspace_bytes_ = ring_bytes_ + band_bytes_ + BytesOf(expand_) + BytesOf(project_) +
                       depthwise_.workspace_bytes();
    ctx.RequestScratch(padded_bytes_ + tasks_ * workspace_bytes_);
  }

  Status operator()(KernelContext& ctx) const {
    const float* images = ctx.input<float>(0).data();
    if (expand_) images = expand_->images().Pad(ctx, images, ctx.scratch());
    WorkQueue queue(tasks_, items_);
    ctx.RunTasks(tasks_, [&](int task) {
      char* free = static_cast<char*>(ctx.scratch()) + padded_bytes_ + task * workspace_bytes_;
      const auto take = [&](int64_t bytes) {
        return reinterpret_cast<float*>(std::exchange(free, free + bytes));
      };
      Worker worker = {.images = images,
                       .result = ctx.output<float>(0).data(),
                       .ring = take(ring_bytes_),
                       .band = take(band_bytes_),
                       .depthwise = depthwise_.Begin(ctx, take(depthwise_.workspace_bytes()))};
      if (expand_) worker.expand = expand_->Begin(ctx, take(BytesOf(expand_)));
      if (project_) worker.project = project_->Begin(ctx, take(BytesOf(project_)));
      queue.ForEach(task, [&](int64_t item) {
        const IndexRange lines = SplitEvenly(lines_, items_, item);
        for (int64_t line = lines.begin; line < lines.end;) {
          const int64_t end =
              std::min({line + band_, lines.end, RoundUp(line + 1, height_.output)});
          RunBand({std::exchange(line, end), end}, worker);
        }
      });
    });
    return OkStatus();
  }

 private:
  // The input lines that a work item should have, to be worth the few that it expands again.
  static constexpr int64_t kLinesOfItem = 28;
  // A band should give the matmuls eight strips, and beyond that keep its lines within 64 KiB.
  static constexpr int64_t kPixelsOfBand = 48;
  static constexpr int64_t kFloatsOfBand = 16384;

  struct Worker {
    const float* images;
    float* result;
    float* ring;
    float* band;
    ConvolutionStage::Bound depthwise;
    ConvolutionStage::Bound expand = {};
    ConvolutionStage::Bound project = {};
    // The expanded lines that the ring was last given.
    IndexRange held = {0, 0};
  };

  static int64_t BytesOf(const std::optional<ConvolutionStage>& stage) {
    return stage ? stage->workspace_bytes() : 0;
  }

  float* InRing(const Worker& worker, int64_t line) const {
    return worker.ring + line % height_.input % ring_lines_ * input_line_;
  }

  // Brings the input lines under the band into the ring, a run at a time up to where it wraps.
  void Expand(const ConvolutionStage& stage, IndexRange band, Worker& worker) const {
    const int64_t image = band.begin / height_.output;
    const auto line_at = [&](int64_t output, int64_t tap, int64_t more) {
      return image * height_.input +
             std::clamp<int64_t>(height_.InputAt(output - image * height_.output, tap) + more, 0,
                                 height_.input);
    };
    const IndexRange needed = {line_at(band.begin, 0, 0),
                               line_at(band.end - 1, height_.size - 1, 1)};
    RUNNEL_DCHECK(needed.size() <= ring_lines_);
    const int64_t width = stage.window().width.output;
    const bool goes_on = needed.begin >= worker.held.begin && needed.end >= worker.held.end;
    for (int64_t line = goes_on ? std::max(needed.begin, worker.held.end) : needed.begin, end = 0;
         line < needed.end; line = end) {
      end = std::min(needed.end, line + ring_lines_ - line % height_.input % ring_lines_);
      stage.Direct(worker.expand, worker.images, 0, {line * width, end * width},
                   {0, stage.window().out_channels}, InRing(worker, line));
    }
    worker.held = needed;
  }

  void RunBand(IndexRange band, Worker& worker) const {
    RUNNEL_DCHECK(band.size() <= band_);
    RUNNEL_DCHECK(band.begin / height_.output == (band.end - 1) / height_.output);
    if (expand_) Expand(*expand_, band, worker);
    const auto input = [&](int64_t line) {
      return expand_ ? InRing(worker, line) : worker.images + line * input_line_;
    };
    for (int64_t line = band.begin; line < band.end; ++line) {
      depthwise_.Depthwise(worker.depthwise, input, line,
                           project_ ? worker.band + (line - band.begin) * output_line_
                                    : worker.result + line * output_line_);
    }
    if (!project_) return;
    const Window& window = project_->window();
    const IndexRange pixels = {band.begin * window.width.output, band.end * window.width.output};
    project_->Direct(worker.project, worker.band, pixels.begin, pixels, {0, window.out_channels},
                     worker.result + pixels.begin * window.out_channels);
  }

  std::optional<ConvolutionStage> expand_;
  ConvolutionStage depthwise_;
  std::optional<ConvolutionStage> project_;
  WindowAxis height_;
  // In floats, before and after the depthwise convolution.
  int64_t input_line_;
  int64_t output_line_;
  int64_t lines_;
  int tasks_;
  int64_t items_;
  int64_t band_;
  int64_t ring_lines_ = 0;
  int64_t ring_bytes_;
  int64_t band_bytes_;
  int64_t padded_bytes_;
  int64_t workspace_bytes_;
};

RUNNEL_KERNEL("_DepthwiseBlock", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  const DepthwiseBlockParams& params = *ParamsOf<DepthwiseBlockParams>(ctx.call().node);
  std::optional<ConvolutionStage> project;
  if (params.project != nullptr) project.emplace(*params.project, params.project_input);
  return DepthwiseBlock(ctx, params.expand.get(), {*params.depthwise, params.depthwise_input},
                        std::move(project));
});

}  // namespace

Kernel PrepareDepthwise(PrepareContext& ctx, const ConvolutionParams& params) {
  return DepthwiseBlock(ctx, nullptr, {params, 0}, std::nullopt);
}

}  // namespace runnel::fused
