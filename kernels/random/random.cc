// Random numbers. An op is a source, which gives a stream, and a distribution, which reads it.

#include <atomic>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

#include "runnel/core/framework/convert.h"
#include "runnel/core/runtime/random_streams.h"
#include "runnel/kernels/random/philox.h"
#include "runnel/kernels/support/common.h"
#include "runnel/kernels/support/gather.h"
#include "runnel/kernels/support/variable_update.h"

namespace runnel {
namespace {

using Block = PhiloxStream::Block;

// A distribution that rejects draws has this many of them set aside for each number.
constexpr uint64_t kReservedDraws = 256;
constexpr int32_t kPhilox = 1;
constexpr int32_t kAnyAlgorithm = 3;

Status CheckAlgorithm(const KernelContext& ctx, int input) {
  const int32_t algorithm = ctx.input<int32_t>(input)[0];
  if (algorithm == kPhilox || algorithm == kAnyAlgorithm) return OkStatus();
  return InvalidArgument("the algorithm must be 1 (Philox) or 3 (any), not ", algorithm);
}

using Source = std::function<StatusOr<PhiloxStream>(const KernelContext&)>;

PhiloxStream StreamOfSeed(const Tensor& seed) {
  return PhiloxStream::FromSeed(Indices(seed)[0], Indices(seed)[1]);
}

Source StatefulSource(const PrepareContext& ctx) {
  RandomStreams& streams = RandomStreams::In(ctx.call().host.private_resources);
  const int64_t stream = RandomStreams::StreamOf(ctx.call().node.name);
  int64_t seed = ctx.attrs().Get<int64_t>("seed");
  int64_t seed2 = ctx.attrs().Get<int64_t>("seed2");
  if (seed == 0 && seed2 == 0) {
    seed = streams.seed();
    // Negative, which keeps it apart from the small seeds that people choose.
    seed2 = ~stream;
  }
  return [&position = streams.PositionOf(stream), seed, seed2](const KernelContext& run) {
    return PhiloxStream::At(seed, position.fetch_add(kReservedDraws * run.output(0).num_elements()),
                            seed2);
  };
}

Status GetPositions(KernelContext& ctx) {
  const auto positions = RandomStreams::In(ctx.call().host.private_resources).positions();
  RUNNEL_RETURN_IF_ERROR(ctx.AllocateOutput(0, {std::ssize(positions), 2}));
  auto number = ctx.output<int64_t>(0).begin();
  for (const auto& [stream, position] : positions) {
    *number++ = stream;
    *number++ = static_cast<int64_t>(position);
  }
  return OkStatus();
}
RUNNEL_KERNEL("_RandomPositions", GetPositions);

Status SetPositions(KernelContext& ctx) {
  RandomStreams::Positions positions;
  const std::span<const int64_t> rows = ctx.input<int64_t>(0);
  for (size_t i = 0; i < rows.size(); i += 2)
    positions[rows[i]] = std::max(positions[rows[i]], static_cast<uint64_t>(rows[i + 1]));
  RandomStreams::In(ctx.call().host.private_resources).Seek(positions);
  return OkStatus();
}
RUNNEL_KERNEL("_SetRandomPositions", SetPositions);

Source SourceOf(const PrepareContext& ctx) {
  const internal::PrepareCall& call = ctx.call();
  if (call.node.op->Has(OpTrait::kStateful)) return StatefulSource(ctx);
  if (ctx.attrs().Find("Tseed") != nullptr) {
    const std::vector<ArgDef>& inputs = call.node.op->inputs;
    return [input = static_cast<int>(std::ranges::find(inputs, "seed", &ArgDef::name) -
                                     inputs.begin())](const KernelContext& run) {
      return StreamOfSeed(run.input(input));
    };
  }
  return [](const KernelContext& run) -> StatusOr<PhiloxStream> {
    RUNNEL_RETURN_IF_ERROR(CheckAlgorithm(run, 3));
    return PhiloxStream::At(run.input<uint64_t>(1)[0], run.input<uint64_t>(2)[0],
                            run.input<uint64_t>(2)[1]);
  };
}

PrepareFunction Drawing(Status (*draw)(const KernelContext&, const PhiloxStream&)) {
  return [draw](PrepareContext& ctx) -> StatusOr<Kernel> {
    return [draw, source = SourceOf(ctx)](KernelContext& run) -> Status {
      RUNNEL_ASSIGN_OR_RETURN(const PhiloxStream stream, source(run));
      return run.output(0).num_elements() == 0 ? OkStatus() : draw(run, stream);
    };
  };
}

// As many as one block gives.
template <typename T>
using Samples = std::array<T, sizeof(Block) / sizeof(T)>;

// `draw(i)` gives the ith Samples<T> of the output, which may be of a narrower type.
template <typename T, typename Draw>
Status Fill(const KernelContext& ctx, const Draw& draw) {
  constexpr auto kPerBlock = static_cast<int64_t>(Samples<T>().size());
  constexpr int64_t kBlocksPerChunk = 64;
  const int64_t size = ctx.output(0).num_elements();
  const Converter store = FindConverter(kDTypeOf<T>, ctx.output(0).dtype());
  ctx.ParallelFor(CeilDiv(size, kPerBlock), /*cost=*/100, [&](int64_t begin, int64_t end) {
    std::array<Samples<T>, kBlocksPerChunk> chunk;
    for (int64_t first = begin; first < end; first += kBlocksPerChunk) {
      const int64_t count = std::min(kBlocksPerChunk, end - first);
      for (int64_t i = 0; i < count; ++i) chunk[i] = draw(first + i);
      store(chunk.data(), OutputAt(ctx, 0, first * kPerBlock),
            std::min(count * kPerBlock, size - first * kPerBlock));
    }
  });
  return OkStatus();
}

// As many random bits as the mantissa has, after the point.
template <typename T>
Samples<T> Uniform(const Block& bits, int float_bits = 23) {
  Samples<T> samples;
  for (size_t i = 0; i < samples.size(); ++i) {
    if constexpr (std::is_same_v<T, float>) {
      samples[i] =
          std::bit_cast<float>(0x3F800000U | (bits[i] << (23 - float_bits) & 0x7FFFFFU)) - 1;
    } else {
      samples[i] = std::bit_cast<double>(PhiloxStream::Join(
                       bits[2 * i + 1], 0x3FF00000U | (bits[2 * i] & 0xFFFFFU))) -
                   1;
    }
  }
  return samples;
}

// The Box-Muller transform.
template <typename T>
Samples<T> Normal(const Block& bits) {
  Samples<T> samples = Uniform<T>(bits);
  for (size_t i = 0; i < samples.size(); i += 2) {
    const T radius = std::sqrt(-2 * std::log(std::max(samples[i], static_cast<T>(1e-7))));
    const auto angle = static_cast<T>(2 * std::numbers::pi * samples[i + 1]);
    samples[i] = radius * std::sin(angle);
    samples[i + 1] = radius * std::cos(angle);
  }
  return samples;
}

template <typename T>
Samples<T> Truncated(const PhiloxStream& stream, uint64_t group) {
  Samples<T> kept;
  size_t count = 0;
  for (uint64_t block = group * kept.size() * kReservedDraws / Block().size(); count < kept.size();
       ++block) {
    for (const T sample : Normal<T>(stream[block])) {
      if (std::abs(sample) < 2 && count < kept.size()) kept[count++] = sample;
    }
  }
  return kept;
}

Status DrawUniform(const KernelContext& ctx, const PhiloxStream& stream) {
  const DType dtype = ctx.output(0).dtype();
  if (dtype == DType::kDouble)
    return Fill<double>(ctx, [&](int64_t i) { return Uniform<double>(stream[i]); });
  const int bits = dtype == DType::kFloat ? 23 : dtype == DType::kHalf ? 10 : 7;
  return Fill<float>(ctx, [&](int64_t i) { return Uniform<float>(stream[i], bits); });
}
RUNNEL_KERNEL("RandomUniform", Drawing(DrawUniform));
RUNNEL_KERNEL("StatelessRandomUniform", Drawing(DrawUniform));
RUNNEL_KERNEL("StatelessRandomUniformV2", Drawing(DrawUniform));

Status DrawNormal(const KernelContext& ctx, const PhiloxStream& stream) {
  if (ctx.output(0).dtype() == DType::kDouble)
    return Fill<double>(ctx, [&](int64_t i) { return Normal<double>(stream[i]); });
  return Fill<float>(ctx, [&](int64_t i) { return Normal<float>(stream[i]); });
}
RUNNEL_KERNEL("RandomStandardNormal", Drawing(DrawNormal));
RUNNEL_KERNEL("StatelessRandomNormal", Drawing(DrawNormal));
RUNNEL_KERNEL("StatelessRandomNormalV2", Drawing(DrawNormal));

Status DrawTruncated(const KernelContext& ctx, const PhiloxStream& stream) {
  if (ctx.output(0).dtype() == DType::kDouble)
    return Fill<double>(ctx, [&](int64_t i) { return Truncated<double>(stream, i); });
  return Fill<float>(ctx, [&](int64_t i) { return Truncated<float>(stream, i); });
}
RUNNEL_KERNEL("TruncatedNormal", Drawing(DrawTruncated));
RUNNEL_KERNEL("StatelessTruncatedNormal", Drawing(DrawTruncated));
RUNNEL_KERNEL("StatelessTruncatedNormalV2", Drawing(DrawTruncated));

// The bounds are the last two inputs. An op without them takes any value.
template <bool IsBounded>
Status DrawIntegers(const KernelContext& ctx, const PhiloxStream& stream) {
  Status status;
  VisitDType(TypeList<int32_t, int64_t, uint32_t, uint64_t>(), ctx.output(0).dtype(),
             [&]<typename T> {
               using Bits = std::make_unsigned_t<T>;
               const T low = IsBounded ? ctx.input<T>(ctx.num_inputs() - 2)[0] : 0;
               const T high = IsBounded ? ctx.input<T>(ctx.num_inputs() - 1)[0] : 1;
               const Bits range = static_cast<Bits>(high) - static_cast<Bits>(low);
               status = low >= high ? InvalidArgument("minval must be below maxval")
                                    : Fill<Bits>(ctx, [&](int64_t i) {
                                        auto samples = std::bit_cast<Samples<Bits>>(stream[i]);
                                        for (Bits& sample : samples)
                                          sample = IsBounded ? low + sample % range : sample;
                                        return samples;
                                      });
             });
  return status;
}
RUNNEL_KERNEL("RandomUniformInt", Drawing(DrawIntegers<true>));
RUNNEL_KERNEL("StatelessRandomUniformInt", Drawing(DrawIntegers<true>));
RUNNEL_KERNEL("StatelessRandomUniformIntV2", Drawing(DrawIntegers<true>));
RUNNEL_KERNEL("StatelessRandomUniformFullIntV2", Drawing(DrawIntegers<false>));

double UniformAt(const PhiloxStream& stream, int64_t index) {
  return Uniform<double>(stream[index / 2])[index % 2];
}

Status DrawOrder(const KernelContext& ctx, const PhiloxStream& stream) {
  const Tensor& input = ctx.input(0);
  if (input.shape().rank() == 0) {
    CopyElements(input.dtype(), input.data(), ctx.output_data(0), 1);
    return OkStatus();
  }
  Integers order(input.shape().dim(0));
  for (int64_t i = 0; i < std::ssize(order); ++i) {
    order[i] = i;
    std::swap(order[i],
              order[static_cast<int64_t>(UniformAt(stream, i) * static_cast<double>(i + 1))]);
  }
  return SetOutputToRows(ctx, 0, input, order);
}
RUNNEL_KERNEL("RandomShuffle", Drawing(DrawOrder));

Status DrawClasses(const KernelContext& ctx, const PhiloxStream& stream) {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor logits, ConvertTensor(ctx.input(0), DType::kDouble));
  const int64_t classes = logits.shape().dim(1);
  const int64_t samples = ctx.output(0).shape().dim(1);
  const IndexWriter output(ctx, 0);
  std::vector<double> totals(classes);
  for (int64_t row = 0; row < logits.shape().dim(0); ++row) {
    const std::span<const double> own = logits.values<double>()->subspan(row * classes, classes);
    double largest = std::numeric_limits<double>::lowest();
    for (const double logit : own)
      largest = std::isfinite(logit) ? std::max(largest, logit) : largest;
    double total = 0;
    for (int64_t i = 0; i < classes; ++i)
      totals[i] = total += std::isfinite(own[i]) ? std::exp(own[i] - largest) : 0;
    for (int64_t i = row * samples; i < (row + 1) * samples; ++i) {
      output.Set(i,
                 std::ranges::upper_bound(totals, UniformAt(stream, i) * total) - totals.begin());
    }
  }
  return OkStatus();
}
RUNNEL_KERNEL("Multinomial", Drawing(DrawClasses));
RUNNEL_KERNEL("StatelessMultinomial", Drawing(DrawClasses));

// The blocks that are set aside for one element of the output.
class OwnBlocks {
 public:
  OwnBlocks(const PhiloxStream& stream, uint64_t element)
      : stream_(stream), next_(element * kReservedDraws) {}

  Block Next() { return stream_[next_++]; }

 private:
  const PhiloxStream& stream_;
  uint64_t next_;
};

// Marsaglia and Tsang, "A simple method for generating gamma variables".
double Gamma(double alpha, OwnBlocks blocks) {
  const double d = (alpha < 1 ? alpha + 1 : alpha) - 1.0 / 3;
  while (true) {
    const double x = Normal<double>(blocks.Next())[0];
    const auto [u, shrink] = Uniform<double>(blocks.Next());
    const double root = 1 + x / (3 * std::sqrt(d));
    const double v = root * root * root;
    if (v > 0 && std::log(u) < x * x / 2 + d * (1 - v + std::log(v)))
      return d * v * (alpha < 1 ? std::pow(shrink, 1 / alpha) : 1);
  }
}

// By inversion if the rate is small, and otherwise by Hörmann, "The transformed rejection method
// for generating Poisson random variables", whose constants these are.
double Poisson(double rate, OwnBlocks blocks) {
  if (rate < 10) {
    double count = 0;
    double chance = std::exp(-rate);
    for (double rest = Uniform<double>(blocks.Next())[0]; rest > chance && chance > 0;) {
      rest -= chance;
      chance *= rate / ++count;
    }
    return count;
  }
  const double b = 0.931 + 2.53 * std::sqrt(rate);
  const double a = 0.02483 * b - 0.059;
  while (true) {
    const auto [u, v] = Uniform<double>(blocks.Next());
    const double margin = 0.5 - std::abs(u - 0.5);
    const double count = std::floor((2 * a / margin + b) * (u - 0.5) + rate + 0.43);
    if (margin >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) return count;
    if (count < 0 || (margin < 0.013 && v > margin)) continue;
    const double hat = (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b);
    int sign = 0;
    if (std::log(v * hat) <= count * std::log(rate) - rate - lgamma_r(count + 1, &sign))
      return count;
  }
}

// The second input has the parameters, which repeat through the output.
template <double (*Draw)(double parameter, OwnBlocks)>
Status DrawForEach(const KernelContext& ctx, const PhiloxStream& stream) {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor converted, ConvertTensor(ctx.input(1), DType::kDouble));
  const std::span<const double> parameters = *converted.values<double>();
  for (const double each : parameters) {
    if (std::isfinite(each) && each >= 0) continue;
    return InvalidArgument(ctx.call().node.InputDef(1).name,
                           " must be finite and not negative, but has ", each);
  }
  const auto draw = [&](uint64_t i) {
    return Draw(parameters[i % parameters.size()], {stream, i});
  };
  return Fill<double>(ctx,
                      [&](int64_t i) { return Samples<double>{draw(2 * i), draw(2 * i + 1)}; });
}
RUNNEL_KERNEL("RandomGamma", Drawing(DrawForEach<Gamma>));
RUNNEL_KERNEL("RandomPoissonV2", Drawing(DrawForEach<Poisson>));

Status KeyAndCounter(KernelContext& ctx) {
  const PhiloxStream stream = StreamOfSeed(ctx.input(0));
  ctx.output<uint64_t>(0)[0] = stream.key;
  std::ranges::copy(std::bit_cast<std::array<uint64_t, 2>>(stream.counter),
                    ctx.output<uint64_t>(1).begin());
  if (ctx.call().outputs.size() > 2) ctx.output<int32_t>(2)[0] = kPhilox;
  return OkStatus();
}
RUNNEL_KERNEL("StatelessRandomGetKeyCounter", KeyAndCounter);
RUNNEL_KERNEL("StatelessRandomGetKeyCounterAlg", KeyAndCounter);

Status ReadAndSkip(KernelContext& ctx) {
  RUNNEL_RETURN_IF_ERROR(CheckAlgorithm(ctx, 1));
  return UpdateVariables(ctx, 1, DType::kInt64, [&](std::span<Tensor* const> values) {
    const std::span<int64_t> state = *values[0]->mutable_values<int64_t>();
    if (state.size() < 3)
      return InvalidArgument("the variable must hold a counter of two numbers, and a key");
    std::ranges::copy(state.first(3), ctx.output<int64_t>(0).begin());
    const auto counter = PhiloxStream::At(0, state[0], state[1]).counter +
                         PhiloxStream::Counter{kReservedDraws} * ctx.input<uint64_t>(2)[0];
    std::ranges::copy(std::bit_cast<std::array<int64_t, 2>>(counter), state.begin());
    return OkStatus();
  });
}
RUNNEL_KERNEL("RngReadAndSkip", ReadAndSkip);

}  // namespace
}  // namespace runnel
