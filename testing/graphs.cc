#include "runnel/testing/graphs.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "runnel/core/framework/dtype_traits.h"

namespace runnel::test {

Tensor TensorOf(const Literal& value, DType dtype) {
  return *value.ToTensor(dtype == DType::kInvalid ? value.dtype() : dtype);
}

Tensor RandomTensor(DType dtype, const Shape& shape, uint64_t seed, double low, double high) {
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> uniform(low, high);
  std::vector<double> numbers(shape.num_elements());
  for (double& number : numbers) number = uniform(random);
  return FromNumbers(dtype, shape, numbers);
}

std::vector<double> Numbers(const Tensor& tensor) {
  // A complex number gives its two parts.
  const bool is_complex = IsComplex(tensor.dtype());
  const StatusOr<Tensor> wide = tensor.ConvertTo(is_complex ? DType::kComplex128 : DType::kDouble);
  if (!wide.ok()) throw std::invalid_argument("the tensor does not hold numbers");
  const auto* const numbers = static_cast<const double*>(wide->data());
  return {numbers, numbers + wide->num_elements() * (is_complex ? 2 : 1)};
}

Tensor FromNumbers(DType dtype, const Shape& shape, const std::vector<double>& numbers) {
  Tensor tensor = *Tensor::Zeros(dtype, shape);
  VisitDType(ArithmeticTypes(), dtype, [&]<typename T> {
    const std::span<T> values = *tensor.mutable_values<T>();
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<T>(numbers.at(i));
  });
  return tensor;
}

testing::AssertionResult Holds(const StatusOr<Tensor>& actual, const Literal& expected,
                               double tolerance) {
  if (!actual.ok()) return IsOk(actual.status());
  const StatusOr<Tensor> wanted = expected.ToTensor(actual->dtype());
  if (!wanted.ok()) return testing::AssertionFailure() << "the dtypes differ: " << wanted.status();
  if (actual->shape() != wanted->shape()) {
    return testing::AssertionFailure()
           << "the shape is " << actual->shape() << ", not " << wanted->shape();
  }
  if (const auto texts = actual->values<std::string>(); texts.ok()) {
    if (std::ranges::equal(*texts, *wanted->values<std::string>()))
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the strings are " << testing::PrintToString(*texts);
  }
  const std::vector<double> got = Numbers(*actual);
  const std::vector<double> want = Numbers(*wanted);
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]))) continue;
    if (std::isfinite(want[i]) &&
        std::abs(got[i] - want[i]) <= tolerance * std::max(1.0, std::abs(want[i]))) {
      continue;
    }
    return testing::AssertionFailure()
           << "element " << i << " is " << got[i] << ", not " << want[i];
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult Holds(const Output& actual, const Literal& expected, double tolerance) {
  return Holds(actual.tensor(), expected, tolerance);
}

Status BothModes::Run(const Operation& operation) const {
  return s.is_eager() ? operation.status() : session_->RunTarget(operation);
}

StatusOr<Tensor> BothModes::ValueOf(const Input& value) const {
  const Output output = s.AsOutput(value);
  return s.is_eager() ? output.tensor() : session_->Fetch(output);
}

Session NewSession(const Scope& scope, const SessionOptions& options) {
  return *Session::Create(scope, options);
}

Session InitializedSession(const Scope& scope, const SessionOptions& options) {
  const Session session = NewSession(scope, options);
  session.Run({.targets = {GlobalVariablesInitializer(scope), LocalVariablesInitializer(scope)}})
      .value();
  return session;
}

std::string ProviderOf(const std::vector<KernelUse>& uses, std::string_view node) {
  const auto found = std::ranges::find(uses, node, &KernelUse::node);
  return found == uses.end() ? "" : found->provider;
}

}  // namespace runnel::test
