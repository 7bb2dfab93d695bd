#include "runnel/testing/keras.h"

#include "runnel/core/io/checkpoint/tensor_bundle.h"

namespace runnel::test {

Tensor FromKeras(const std::string& name) {
  return *BundleReader::Open(kKerasCheckpoint)->Read(name);
}

}  // namespace runnel::test
