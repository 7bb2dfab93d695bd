// TensorFlow's checkpoint format: PREFIX.index, which describes the tensors, and the files
// PREFIX.data-SHARD-of-COUNT, which hold them.

#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/core/base/status.h"
#include "runnel/core/framework/tensor.h"

namespace runnel {

using NamedTensors = std::map<std::string, Tensor>;

bool BundleExists(const std::string& prefix);

// The index goes first, so that no half of a bundle is taken for a whole one.
Status RemoveBundle(const std::string& prefix);

// Removes any bundle at `prefix`, and writes one whose index appears last, when all is on disk.
// To replace a bundle without a moment in which there is none, use SaveCheckpoint.
Status WriteBundle(const std::string& prefix, const NamedTensors& tensors);

// Thread-safe.
class BundleReader {
 public:
  struct Entry {
    // kInvalid for a type that Runnel does not have.
    DType dtype;
    Shape shape;
    int shard;
    int64_t offset;
    int64_t size;
    uint32_t checksum;
    bool is_sliced;
  };

  static StatusOr<BundleReader> Open(const std::string& prefix);

  const std::map<std::string, Entry>& entries() const { return entries_; }

  // Verifies the checksum. It allocates nothing that the data file is too short for.
  StatusOr<Tensor> Read(const std::string& name) const;

 private:
  BundleReader() = default;

  std::string prefix_;
  int num_shards_ = 0;
  std::map<std::string, Entry> entries_;
};

}  // namespace runnel
