// A work item is a block of one head's queries. A task packs the head's keys and values, multiplies
// the queries by the keys, has the host turn those scores into weights, and multiplies by the
// values.

#include <cstring>
#include <utility>

#include "runnel/plugins/onednn/kernels.h"
#include "runnel/plugins/onednn/work_items.h"

namespace runnel::onednn {
namespace {

Cut CutQueries(const RunnelMatMul& scores, int threads) {
  // The scores are read three times, so they should stay well within the second-level cache.
  constexpr int64_t kMostScores = 24 << 10;
  const bool is_balanced = threads == 1 || BatchSize(scores) >= int64_t{4} * threads;
  return Cut::Rows(scores.m,
                   is_balanced ? std::min(kMostScores / scores.n, 2 * kRowStep) : kRowStep);
}

class Attention final : public plugin::ClaimedKernel {
 public:
  Attention(const plugin::Context& context, const RunnelOffer& offer, Arithmetic arithmetic)
      : offer_(offer),
        scores_(*offer.matmul),
        weighted_sum_(*offer.weighted_sum),
        format_(arithmetic, RUNNEL_FLOAT, RUNNEL_FLOAT),
        tasks_(ThreadsFor(context, 1.0 * BatchSize(scores_) * scores_.m * scores_.n *
                                       (scores_.k + weighted_sum_.n))),
        queries_(CutQueries(scores_, tasks_)),
        key_panels_(format_, scores_.k),
        value_panels_(format_, scores_.n, KeyStep(scores_.n)),
        times_keys_(key_panels_, RoundUp(scores_.n, KeyStep(scores_.n)),
                    {RoundUp(queries_.size, kQueryStep), RoundUp(queries_.last(), kQueryStep)}, {}),
        times_values_(value_panels_, weighted_sum_.n,
                      {RoundUp(queries_.size, kQueryStep), RoundUp(queries_.last(), kQueryStep)},
                      {}) {
    tasks_ = static_cast<int>(std::min<int64_t>(tasks_, num_items()));
    const int64_t rows = RoundUp(queries_.largest(), kQueryStep);
    scratchpad_ =
        scratch_.Add(std::max(times_keys_.scratchpad_bytes(), times_values_.scratchpad_bytes()));
    keys_ = scratch_.Add(key_panels_.PackedBytes(times_keys_.row_stride()));
    values_ = scratch_.Add(value_panels_.PackedBytes(weighted_sum_.n));
    staged_ = scratch_.Add(rows * std::max(key_panels_.row_bytes(), value_panels_.row_bytes()));
    sums_ = scratch_.Add(rows * std::max(times_keys_.row_stride(), times_values_.row_stride()) *
                         sizeof(float));
    context.RequestScratch(tasks_ * scratch_.bytes());
  }

  void Run(const plugin::Context& context) const override {
    const Operands operands = {context.DataOf<float>(scores_.a), context.DataOf<float>(scores_.b),
                               context.DataOf<float>(weighted_sum_.b),
                               static_cast<float*>(context.output(0).data)};
    char* const scratch = context.scratch();
    WorkItems items(num_items(), tasks_);
    ReportingMemory([&] {
      context.RunTasks(tasks_, [&](int index) {
        char* const own = scratch + index * scratch_.bytes();
        Task task = {index, own, TileStream(own + scratchpad_)};
        items.Take(index, [&](int64_t item) { Attend(context, operands, item, task); });
      });
    });
  }

 private:
  struct Operands {
    const float* queries;
    const float* keys;
    const float* values;
    float* result;
  };

  struct Task {
    int index;
    char* scratch;
    TileStream stream;
    int64_t packed_head = -1;
  };

  int64_t num_items() const { return BatchSize(scores_) * queries_.count; }

  void Attend(const plugin::Context& context, const Operands& operands, int64_t item,
              Task& task) const {
    const int64_t head = item / queries_.count;
    const BatchOffsets in(scores_, head);
    const BatchOffsets out(weighted_sum_, head);
    char* const keys = task.scratch + keys_;
    char* const values = task.scratch + values_;
    if (std::exchange(task.packed_head, head) != head) {
      key_panels_.Pack(Matrix::Of(operands.keys + in.b, scores_.b, format_), scores_.n, keys);
      value_panels_.Pack(Matrix::Of(operands.values + out.b, weighted_sum_.b, format_),
                         weighted_sum_.n, values);
    }
    const int64_t first_row = item % queries_.count * queries_.size;
    const int64_t rows = queries_.SizeOf(item % queries_.count);
    char* const staged = task.scratch + staged_;
    char* const sums = task.scratch + sums_;

    key_panels_.Stage(Matrix::Of(operands.queries + in.a, scores_.a, format_).From(first_row, 0),
                      rows, staged);
    times_keys_.Run(task.stream, RoundUp(rows, kQueryStep), staged, keys, sums);
    const int64_t stride = times_keys_.row_stride();
    if (NeedsFinish(offer_)) {
      context.Finish(task.index,
                     {sizeof(RunnelBlock), head, first_row, rows, 0, scores_.n, sums, stride});
    }
    value_panels_.Stage({sums, stride * format_.source_bytes, format_.source_bytes}, rows, staged);
    times_values_.Run(task.stream, RoundUp(rows, kQueryStep), staged, values, sums);
    for (int64_t i = 0; i < rows; ++i) {
      std::memcpy(operands.result + out.c + (first_row + i) * weighted_sum_.c_row_stride,
                  sums + i * times_values_.row_stride() * sizeof(float),
                  weighted_sum_.n * sizeof(float));
    }
  }

  const RunnelOffer& offer_;
  const RunnelMatMul& scores_;
  const RunnelMatMul& weighted_sum_;
  Format format_;
  int tasks_;
  Cut queries_;
  Panels key_panels_;
  Panels value_panels_;
  TileMatMul times_keys_;
  TileMatMul times_values_;
  // Of each task, and the offsets in it.
  ScratchPlan scratch_;
  int64_t scratchpad_ = 0;
  int64_t keys_ = 0;
  int64_t values_ = 0;
  int64_t staged_ = 0;
  int64_t sums_ = 0;
};

}  // namespace

Kernel PrepareAttention(const plugin::Context& context, const RunnelOffer& offer,
                        Arithmetic arithmetic) {
  return std::make_unique<Attention>(context, offer, arithmetic);
}

}  // namespace runnel::onednn
