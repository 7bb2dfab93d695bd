// tf.Example, the record in which TensorFlow's models take their features.

#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "runnel/core/framework/tensor.h"

namespace runnel {

// One feature of many records.
struct ExampleColumn {
  // Those of all the records, in a vector.
  Tensor values;
  // Where each record's begin, and where the last's end.
  std::vector<int64_t> splits = {0};
  std::vector<bool> present;
};

// A column for each key, of float, int64 or string. A feature of another type is an error.
StatusOr<std::vector<ExampleColumn>> ParseExamples(std::span<const std::string> records,
                                                   std::span<const std::string> keys,
                                                   std::span<const DType> dtypes);

// Each tensor is flattened. Integers and bools become int64, and other numbers float.
StatusOr<std::string> EncodeExample(const std::map<std::string, Tensor>& features);

}  // namespace runnel
