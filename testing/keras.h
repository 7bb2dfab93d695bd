// What tools/oracle/write_keras.py had Keras compute.

#pragma once

#include <string>

#include "runnel/core/framework/tensor.h"

namespace runnel::test {

inline constexpr const char* kKerasCheckpoint = "testing/testdata/keras";

Tensor FromKeras(const std::string& name);

}  // namespace runnel::test
