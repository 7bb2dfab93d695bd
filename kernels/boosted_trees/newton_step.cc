#include "runnel/kernels/boosted_trees/newton_step.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace runnel {
namespace {

constexpr double kNegligible = 1e-15;

// Solves a x = b by elimination, with the largest remaining diagonal entry as each pivot, as suits
// a positive semidefinite matrix. The unknowns that a singular one leaves free are 0.
std::vector<double> Solve(std::vector<double> a, std::vector<double> b) {
  // The entries are sums of floats.
  constexpr double kRankTolerance = 1e-7;
  const size_t n = b.size();
  std::vector<size_t> order(n);
  std::iota(order.begin(), order.end(), 0);
  size_t rank = 0;
  for (double least = kNegligible; rank < n; ++rank) {
    const auto rest = std::span(order).subspan(rank);
    std::swap(rest[0], *std::ranges::max_element(rest, {},
                                                 [&](size_t i) { return std::abs(a[i * n + i]); }));
    const size_t pivot = rest[0];
    if (!(std::abs(a[pivot * n + pivot]) > least)) break;
    least = std::max(least, kRankTolerance * std::abs(a[pivot * n + pivot]));
    for (const size_t row : rest.subspan(1)) {
      const double factor = a[row * n + pivot] / a[pivot * n + pivot];
      for (const size_t column : rest) a[row * n + column] -= factor * a[pivot * n + column];
      b[row] -= factor * b[pivot];
    }
  }
  std::vector<double> x(n);
  for (size_t i = rank; i-- > 0;) {
    const size_t row = order[i];
    for (size_t j = i + 1; j < rank; ++j) b[row] -= a[row * n + order[j]] * x[order[j]];
    x[row] = b[row] / a[row * n + row];
  }
  return x;
}

}  // namespace

NewtonStep NewtonStep::Of(std::span<const double> sums, size_t logits, double l1, double l2) {
  std::vector<double> gradients(sums.begin(), sums.begin() + static_cast<ptrdiff_t>(logits));
  if (logits == 1) gradients[0] = std::copysign(std::max(std::abs(sums[0]) - l1, 0.0), sums[0]);
  const std::span<const double> hessian = sums.subspan(logits);
  NewtonStep step = {std::vector<double>(logits)};
  if (hessian.size() == logits) {
    for (size_t i = 0; i < logits; ++i)
      step.weights[i] = hessian[i] + l2 > kNegligible ? gradients[i] / (hessian[i] + l2) : 0;
  } else {
    std::vector<double> matrix(hessian.begin(), hessian.end());
    for (size_t i = 0; i < logits; ++i) matrix[i * logits + i] += l2;
    step.weights = Solve(std::move(matrix), gradients);
  }
  for (size_t i = 0; i < logits; ++i) {
    step.score += gradients[i] * step.weights[i];
    step.weights[i] = -step.weights[i];
  }
  return step;
}

}  // namespace runnel
