// Fourier transforms along the last dimension.

#include "runnel/core/framework/complex.h"
#include "runnel/kernels/signal/fourier_plan.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

// Transforms rows of From into rows of To, each of which is T or a complex number of it. An inverse
// is the conjugate of the transform of the conjugate, divided by the length.
template <typename T, typename From, typename To, bool IsInverse>
class RowTransform {
 public:
  using Lanes = ComplexLanes<T>;

  RowTransform(int64_t length, int64_t from_size, int64_t to_size)
      : plan_(length), length_(length), from_size_(from_size), to_size_(to_size) {}

  int64_t work_size() const { return plan_.work_size(); }

  // There are at most Lanes::kCount rows.
  void Run(const From* from, To* to, int64_t rows, Lanes* work) const {
    std::fill_n(work, length_, Lanes{});
    const int64_t given = std::min(from_size_, kIsToReal ? length_ / 2 + 1 : length_);
    for (int64_t row = 0; row < rows; ++row, from += from_size_) {
      for (int64_t k = 0; k < given; ++k) {
        work[k].real[row] = std::real(from[k]);
        work[k].imag[row] = IsInverse ? -std::imag(from[k]) : std::imag(from[k]);
      }
    }
    if constexpr (kIsToReal) Mirror(work);
    const std::span<const Lanes> results = plan_.Run(work);
    const T scale = IsInverse ? 1 / static_cast<T>(length_) : 1;
    for (int64_t row = 0; row < rows; ++row, to += to_size_) {
      for (int64_t k = 0; k < to_size_; ++k) {
        to[k] = results[k].real[row] * scale;
        if constexpr (!kIsToReal) to[k].imag(results[k].imag[row] * (IsInverse ? -scale : scale));
      }
    }
  }

 private:
  static constexpr bool kIsToReal = std::is_same_v<To, T>;

  // Completes the spectrum of a real signal from its first half.
  void Mirror(Lanes* terms) const {
    terms[0].imag = typename Lanes::Vector{};
    if (length_ % 2 == 0) terms[length_ / 2].imag = typename Lanes::Vector{};
    for (int64_t k = 1; 2 * k < length_; ++k) terms[length_ - k] = {terms[k].real, -terms[k].imag};
  }

  FourierPlan<T> plan_;
  int64_t length_;
  int64_t from_size_;
  int64_t to_size_;
};

template <typename T, typename From, typename To, bool IsInverse>
StatusOr<Kernel> PrepareRows(PrepareContext& ctx) {
  using Lanes = ComplexLanes<T>;
  if (ctx.output_shape(0).num_elements() == 0) return DoNothing;
  const int64_t from_size = ctx.input_shape(0).dim(-1);
  const int64_t to_size = ctx.output_shape(0).dim(-1);
  const int64_t length = ctx.num_inputs() > 1 ? ConstantIntegers(ctx, 1)[0] : to_size;
  const int64_t rows = ctx.output_shape(0).num_elements() / to_size;
  const RowTransform<T, From, To, IsInverse> transform(length, from_size, to_size);
  const int64_t groups = CeilDiv(rows, Lanes::kCount);
  // About 5 log2(length) operations for each number.
  const int tasks = ctx.TasksFor(groups, 50 * Lanes::kCount * length);
  ctx.RequestScratch(tasks * transform.work_size() * int64_t{sizeof(Lanes)});
  return [=](KernelContext& run) {
    const From* const from = run.input<From>(0).data();
    To* const to = run.output<To>(0).data();
    run.RunTasks(tasks, [&](int task) {
      Lanes* const work = static_cast<Lanes*>(run.scratch()) + task * transform.work_size();
      const IndexRange own = SplitEvenly(groups, tasks, task);
      for (int64_t row = own.begin * Lanes::kCount; row < own.end * Lanes::kCount;
           row += Lanes::kCount) {
        transform.Run(from + row * from_size, to + row * to_size,
                      std::min<int64_t>(Lanes::kCount, rows - row), work);
      }
    });
    return OkStatus();
  };
}

template <typename T>
using Real = T;

template <template <typename> typename From, template <typename> typename To, bool IsInverse>
StatusOr<Kernel> Prepare(PrepareContext& ctx) {
  return ctx.attrs().Get<DType>("Tcomplex") == DType::kComplex64
             ? PrepareRows<float, From<float>, To<float>, IsInverse>(ctx)
             : PrepareRows<double, From<double>, To<double>, IsInverse>(ctx);
}
RUNNEL_KERNEL("FFT", Prepare<std::complex, std::complex, false>);
RUNNEL_KERNEL("IFFT", Prepare<std::complex, std::complex, true>);
RUNNEL_KERNEL("RFFT", Prepare<Real, std::complex, false>);
RUNNEL_KERNEL("IRFFT", Prepare<std::complex, Real, true>);

}  // namespace
}  // namespace runnel
