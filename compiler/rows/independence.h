// Tells whether a function treats each row of a batch as it would treat that row alone. Then
// batches can be joined and their results cut apart, which changes only the rounding.
//
// It follows the function for a batch of one row and for a large batch, side by side. A value that
// is computed from the rows grows along one axis, and each op must leave that axis alone. A number
// that is computed from the batch's size differs between the two, and may only give shapes. An op
// that has no rule counts as mixing rows.

#pragma once

#include <span>

#include "runnel/core/graph/graph.h"

namespace runnel::passes {

// The shapes are those of the arguments. Only a first size may be unknown, and it is the number of
// rows. FAILED_PRECONDITION names the node that may mix them. Any other error means that the
// function does not take such shapes.
Status CheckRowsAreIndependent(const FunctionBody& function, std::span<const Shape> shapes,
                               int64_t most_rows);

}  // namespace runnel::passes
