#include "runnel/testing/accuracy.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "runnel/testing/graphs.h"

namespace runnel::test {

double RootMeanSquare(const std::vector<double>& numbers) {
  double squares = 0;
  double count = 0;
  for (const double number : numbers) {
    if (!std::isfinite(number)) continue;
    squares += number * number;
    ++count;
  }
  return count == 0 ? 0 : std::sqrt(squares / count);
}

testing::AssertionResult IsClose(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.shape() != expected.shape()) {
    return testing::AssertionFailure()
           << "the shape is " << actual.shape() << ", not " << expected.shape();
  }
  const std::vector<double> got = Numbers(actual);
  const std::vector<double> want = Numbers(expected);
  const double scale = RootMeanSquare(want);
  if (scale == 0) return testing::AssertionFailure() << "no finite number but 0 is expected";
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]))) continue;
    const double error = std::abs(got[i] - want[i]) / std::max(scale, std::abs(want[i]));
    if (error <= tolerance) continue;
    return testing::AssertionFailure() << "element " << i << " is " << got[i] << ", not " << want[i]
                                       << ": an error of " << error << " at a scale of " << scale;
  }
  return testing::AssertionSuccess();
}

double RelativeError(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape()) throw std::invalid_argument("the shapes differ");
  const std::vector<double> got = Numbers(actual);
  const std::vector<double> want = Numbers(expected);
  double errors = 0;
  double squares = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    errors += (got[i] - want[i]) * (got[i] - want[i]);
    squares += want[i] * want[i];
  }
  return std::sqrt(errors / squares);
}

}  // namespace runnel::test
