#include <cmath>

#include "runnel/core/framework/op_def.h"
#include "runnel/kernels/boosted_trees/created_resource.h"
#include "runnel/kernels/boosted_trees/quantile_summary.h"

namespace runnel {
namespace {

constexpr int64_t kMaxBuckets = 1 << 24;

Status Bucketize(KernelContext& ctx) {
  const int features = ctx.num_inputs() / 2;
  for (int i = 0; i < features; ++i) {
    const std::span<const float> boundaries = ctx.input<float>(features + i);
    const std::span<const float> all_but_last =
        boundaries.first(std::max<size_t>(boundaries.size(), 1) - 1);
    std::ranges::transform(ctx.input<float>(i), ctx.output<int32_t>(i).begin(), [&](float value) {
      return static_cast<int32_t>(std::ranges::lower_bound(all_but_last, value) -
                                  all_but_last.begin());
    });
  }
  return OkStatus();
}
RUNNEL_KERNEL("BoostedTreesBucketize", Bucketize);

Status WriteSummary(const KernelContext& ctx, int output, const QuantileSummary& summary) {
  std::vector<float> rows;
  for (const QuantileEntry& entry : summary) {
    for (const double each : {double{entry.value}, entry.weight, entry.min_rank, entry.max_rank})
      rows.push_back(static_cast<float>(each));
  }
  return SetOutputValues(ctx, output, {std::ssize(summary), 4}, std::move(rows));
}

Status MakeSummaries(KernelContext& ctx) {
  const int features = ctx.num_inputs() - 2;
  const std::span<const float> weights = ctx.input<float>(features);
  const float epsilon = ctx.input<float>(features + 1)[0];
  if (!(epsilon >= 0)) return InvalidArgument("epsilon must not be ", epsilon);
  for (int i = 0; i < features; ++i) {
    const std::span<const float> values = ctx.input<float>(i);
    if (weights.size() != 1 && weights.size() != values.size())
      return InvalidArgument("there are ", weights.size(), " weights for ", values.size(),
                             " values");
    QuantileSummary entries;
    for (size_t row = 0; row < values.size(); ++row) {
      const float weight = weights[weights.size() == 1 ? 0 : row];
      if (weight > 0 && !std::isnan(values[row])) entries.push_back({values[row], weight, 0, 0});
    }
    RUNNEL_RETURN_IF_ERROR(
        WriteSummary(ctx, i, Thinned(Summarize(std::move(entries)), 1.0 / epsilon)));
  }
  return OkStatus();
}
RUNNEL_KERNEL("BoostedTreesMakeQuantileSummaries", MakeSummaries);

struct Streams {
  static constexpr const char* kKind = "quantile streams";

  Status CheckCount(int64_t count) const {
    return count == std::ssize(streams)
               ? OkStatus()
               : InvalidArgument("there are ", streams.size(), " streams, not ", count);
  }

  double epsilon = 0;
  std::vector<QuantileStream> streams;
  std::vector<std::vector<float>> boundaries;
};

using StreamsResource = CreatedResource<Streams>;

Status Create(const KernelContext& ctx, Streams& state) {
  state.epsilon = ctx.input<float>(1)[0];
  const int64_t count = ctx.input<int64_t>(2)[0];
  if (!(state.epsilon > 0)) return InvalidArgument("epsilon must be positive, not ", state.epsilon);
  if (count < 0 || count > kMaxListSize)
    return InvalidArgument("there cannot be ", count, " streams");
  state.streams.resize(count);
  state.boundaries.resize(count);
  return OkStatus();
}

Status AddSummaries(const KernelContext& ctx, Streams& state) {
  RUNNEL_RETURN_IF_ERROR(state.CheckCount(ctx.num_inputs() - 1));
  std::vector<QuantileSummary> summaries(state.streams.size());
  for (int i = 0; i < std::ssize(summaries); ++i) {
    for (std::span<const float> rows = ctx.input<float>(1 + i); !rows.empty();
         rows = rows.subspan(4)) {
      if (!summaries[i].empty() && !(summaries[i].back().value <= rows[0]))
        return InvalidArgument("the values of summary ", i, " do not rise");
      summaries[i].push_back({rows[0], rows[1], rows[2], rows[3]});
    }
  }
  for (size_t i = 0; i < summaries.size(); ++i)
    state.streams[i].Add(std::move(summaries[i]), state.epsilon);
  return OkStatus();
}

Status TakeSummaries(const KernelContext& ctx, Streams& state) {
  RUNNEL_RETURN_IF_ERROR(state.CheckCount(ctx.attrs().Get<int64_t>("num_features")));
  for (int i = 0; i < std::ssize(state.streams); ++i)
    RUNNEL_RETURN_IF_ERROR(WriteSummary(ctx, i, state.streams[i].Take()));
  return OkStatus();
}

Status MakeBoundaries(const KernelContext& ctx, Streams& state) {
  const int64_t count = ctx.input<int64_t>(1)[0];
  if (count < 1 || count > kMaxBuckets)
    return InvalidArgument("num_buckets must be from 1 to 2^24, not ", count);
  for (size_t i = 0; i < state.streams.size(); ++i) {
    const QuantileSummary summary = state.streams[i].Take();
    std::vector<float>& boundaries = state.boundaries[i];
    if (ctx.attrs().Get<bool>("generate_quantiles")) {
      boundaries = Quantiles(summary, count);
    } else if (std::ssize(summary) <= count) {
      boundaries.resize(summary.size());
      std::ranges::transform(summary, boundaries.begin(), &QuantileEntry::value);
    } else {
      boundaries = Quantiles(summary, count + 1);
      boundaries.erase(std::ranges::unique(boundaries).begin(), boundaries.end());
    }
  }
  return OkStatus();
}

Status GetBoundaries(const KernelContext& ctx, const Streams& state) {
  RUNNEL_RETURN_IF_ERROR(state.CheckCount(ctx.attrs().Get<int64_t>("num_features")));
  for (int i = 0; i < std::ssize(state.boundaries); ++i)
    RUNNEL_RETURN_IF_ERROR(SetOutputValues(ctx, i, state.boundaries[i]));
  return OkStatus();
}

Status SetBoundaries(const KernelContext& ctx, Streams& state) {
  RUNNEL_RETURN_IF_ERROR(state.CheckCount(ctx.num_inputs() - 1));
  for (int i = 1; std::vector<float>& boundaries : state.boundaries) {
    const std::span<const float> given = ctx.input<float>(i++);
    boundaries.assign(given.begin(), given.end());
  }
  return OkStatus();
}

RUNNEL_KERNEL("BoostedTreesQuantileStreamResourceHandleOp", StreamsResource::PrepareHandle);
RUNNEL_KERNEL("IsBoostedTreesQuantileStreamResourceInitialized", StreamsResource::IsCreated);
RUNNEL_KERNEL("BoostedTreesCreateQuantileStreamResource", StreamsResource::Create<Create>);
RUNNEL_KERNEL("BoostedTreesQuantileStreamResourceAddSummaries",
              StreamsResource::Change<AddSummaries>);
RUNNEL_KERNEL("BoostedTreesFlushQuantileSummaries", StreamsResource::Change<TakeSummaries>);
RUNNEL_KERNEL("BoostedTreesQuantileStreamResourceFlush", StreamsResource::Change<MakeBoundaries>);
RUNNEL_KERNEL("BoostedTreesQuantileStreamResourceGetBucketBoundaries",
              StreamsResource::Read<GetBoundaries>);
RUNNEL_KERNEL("BoostedTreesQuantileStreamResourceDeserialize",
              StreamsResource::Change<SetBoundaries>);

}  // namespace
}  // namespace runnel
