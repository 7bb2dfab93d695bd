#include "runnel/cc/gradients/term.h"

#include <algorithm>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/ops/math_ops.h"
#include "runnel/cc/ops/resource_variable_ops.h"
#include "runnel/core/base/dcheck.h"

namespace runnel::internal {

bool AreSparse(const std::vector<Term>& terms) {
  return !terms.empty() && std::ranges::none_of(terms, IsDense);
}

Term JoinRows(const Scope& scope, const std::vector<Term>& terms) {
  RUNNEL_DCHECK(AreSparse(terms));
  if (terms.size() == 1) return terms[0];
  std::vector<Output> values, rows;
  for (const Term& term : terms) {
    values.push_back(term.values);
    rows.push_back(term.rows);
  }
  return {ops::ConcatV2(scope, values, 0), ops::ConcatV2(scope, rows, 0)};
}

Output DenseSum(const Scope& scope, const std::vector<Term>& terms, const Output& value) {
  RUNNEL_DCHECK(!terms.empty());
  std::vector<Output> dense;
  std::vector<Term> sparse;
  for (const Term& term : terms) {
    if (IsDense(term)) {
      dense.push_back(term.values);
    } else {
      sparse.push_back(term);
    }
  }
  if (!sparse.empty()) {
    const Term all = JoinRows(scope, sparse);
    dense.push_back(ops::UnsortedSegmentSum(
        scope, all.values, all.rows, ops::GatherV2(scope, GradientShape(scope, value), 0, 0)));
  }
  return dense.size() == 1 ? dense[0] : ops::AddN(scope, dense);
}

HandleType GradientTypeOf(const ValueInfo& value) {
  return value.dtype == DType::kResource ? value.handle : HandleType{value.dtype, value.shape};
}

Output GradientShape(const Scope& scope, const Output& value) {
  const Shape shape = GradientTypeOf(GraphAccess::EndpointOf(value).info()).shape;
  if (shape.is_fully_defined())
    return scope.AsOutput(std::vector(shape.dims().begin(), shape.dims().end()));
  return value.dtype() == DType::kResource
             ? ops::VariableShape(scope, value, {.out_type = DType::kInt64})
             : ops::Shape(scope, value, {.out_type = DType::kInt64});
}

Output ZeroGradient(const Scope& scope, const Output& value, DType dtype) {
  if (value.dtype() != DType::kResource) return ops::ZerosLike(scope, value);
  return ops::Fill(scope, GradientShape(scope, value), scope.AsOutput(0, dtype));
}

}  // namespace runnel::internal
