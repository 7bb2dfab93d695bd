#include "runnel/testing/keras.h"

#include "runnel/core/io/tensor_bundle.h"

namespace runnel::test {

Tensor FromKeras(const std::string& name) {
  return *BundleReader::Open(kKerasCheckpoint)->Read(name);
}

}  // namespace runnel::test
