// NumPy's .npy files.

#pragma once

#include <string>

#include "runnel/core/framework/tensor.h"

namespace runnel {

// Numbers, bools, byte strings and Unicode strings, which become UTF-8. Any version of the header,
// either byte order, and Fortran's order too. Errors name the file.
StatusOr<Tensor> ReadNpy(const std::string& path);

// Strings are written as bytes, and bfloat16, which NumPy lacks, as float32.
Status WriteNpy(const std::string& path, const Tensor& tensor);

}  // namespace runnel
