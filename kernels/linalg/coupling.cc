// The second method of Wu, Lin and Weng, "Probability Estimates for Multi-class Classification by
// Pairwise Coupling" (2004). It minimizes p'Qp over the p that sum to 1, one coordinate at a time.

#include <cmath>
#include <numeric>

#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

// LIBSVM stops this early, and its answers are those that models were judged by.
constexpr double kTolerance = 0.005;
constexpr int kMostSweeps = 100;

void FillQ(std::span<const float> pairs, int64_t classes, std::span<double> q) {
  std::ranges::fill(q, 0);
  for (int64_t i = 0, pair = 0; i < classes; ++i) {
    for (int64_t j = i + 1; j < classes; ++j) {
      const double first = pairs[pair++];
      const double second = 1 - first;
      q[i * classes + i] += second * second;
      q[j * classes + j] += first * first;
      q[i * classes + j] = q[j * classes + i] = -first * second;
    }
  }
}

void Minimize(std::span<const double> q, std::span<double> p, std::span<double> qp) {
  const size_t classes = p.size();
  const double uniform = 1 / static_cast<double>(classes);
  std::ranges::fill(p, uniform);
  const auto times_p = [&](const double* row) {
    return std::inner_product(p.begin(), p.end(), row, 0.0);
  };
  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    for (size_t i = 0; i < classes; ++i) qp[i] = times_p(&q[i * classes]);
    // At the minimum, every element of Qp equals p'Qp.
    const auto is_settled = [pqp = times_p(qp.data()), uniform](double each) {
      return std::abs(each - pqp) < kTolerance * uniform;
    };
    if (std::ranges::all_of(qp, is_settled)) return;
    for (size_t i = 0; i < classes; ++i) {
      const double step = (times_p(qp.data()) - qp[i]) / q[i * classes + i];
      p[i] += step;
      for (size_t j = 0; j < classes; ++j) {
        qp[j] = (qp[j] + step * q[i * classes + j]) / (1 + step);
        p[j] /= 1 + step;
      }
    }
  }
}

Status Couple(KernelContext& ctx) {
  const int64_t rows = ctx.input(0).shape().dim(0);
  const int64_t pairs = ctx.input(0).shape().dim(1);
  const int64_t classes = ctx.output(0).shape().dim(1);
  ctx.ParallelFor(rows, 100 * pairs, [&](int64_t begin, int64_t end) {
    std::vector<double> q(classes * classes);
    std::vector<double> p(classes);
    std::vector<double> qp(classes);
    for (int64_t row = begin; row < end; ++row) {
      FillQ(ctx.input<float>(0).subspan(row * pairs, pairs), classes, q);
      Minimize(q, p, qp);
      std::ranges::transform(p, &ctx.output<float>(0)[row * classes],
                             [](double each) { return static_cast<float>(each); });
    }
  });
  return OkStatus();
}
RUNNEL_KERNEL("RunnelPairwiseCoupling", Couple);

}  // namespace
}  // namespace runnel
