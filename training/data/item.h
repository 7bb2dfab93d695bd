// What a Dataset is a stream of.

#pragma once

#include <vector>

#include "runnel/core/framework/tensor.h"

namespace runnel::data {

// The components of one example or one batch, such as its image and its label.
using Item = std::vector<Tensor>;

}  // namespace runnel::data
