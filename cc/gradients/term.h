// The form of a gradient: a sum of terms, each of them dense or sparse.
//
// Gathering n rows of a table gives the table a gradient that is zero but for those rows. A sparse
// term holds just them and their indices, as TensorFlow's IndexedSlices does, so its cost does not
// depend on the size of the table. Sparse terms are added by concatenation, which may repeat a row.
// They stay sparse through Identity, the read of a variable, a call and a loop, and so reach the
// optimizer. Any other gradient function gets their dense sum.

#pragma once

#include <vector>

#include "runnel/cc/graph/scope.h"
#include "runnel/core/graph/graph.h"

namespace runnel::internal {

struct Term {
  Output values;
  // If set, an int64 vector with the row of the gradient that each row of `values` is added to.
  Output rows = {};
};

inline bool IsDense(const Term& term) { return term.rows.empty(); }
// Whether there are terms, and none of them is dense.
bool AreSparse(const std::vector<Term>& terms);

// The sum of terms that AreSparse, as one sparse term.
Term JoinRows(const Scope& scope, const std::vector<Term>& terms);
// The sum of one or more terms of the gradient of `value`.
Output DenseSum(const Scope& scope, const std::vector<Term>& terms, const Output& value);

// The gradient of a value has the value's type and shape, and that of a handle its variable's.
HandleType GradientTypeOf(const ValueInfo& value);
// That shape as an int64 vector, and zeros of that shape.
Output GradientShape(const Scope& scope, const Output& value);
Output ZeroGradient(const Scope& scope, const Output& value, DType dtype);

}  // namespace runnel::internal
