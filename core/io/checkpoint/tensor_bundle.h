// TensorFlow's checkpoint format: PREFIX.index, which describes the tensors, and the files
// PREFIX.data-SHARD-of-COUNT, which hold them.

#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/core/base/status.h"
#include "runnel/core/framework/tensor.h"
#include "runnel/core/io/checkpoint/tensor_slices.h"

namespace runnel {

using NamedTensors = std::map<std::string, Tensor>;

bool BundleExists(const std::string& prefix);

// The path of the index, whether or not it exists, and then those of the data files that do.
std::vector<std::string> BundleFiles(const std::string& prefix);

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
    // If there are any, they hold the data.
    std::vector<Extents> slices;
  };

  static StatusOr<BundleReader> Open(const std::string& prefix);

  const std::map<std::string, Entry>& entries() const { return entries_; }

  // Verifies the checksum. It allocates nothing that the data file is too short for. A tensor
  // that was saved in slices comes out whole.
  StatusOr<Tensor> Read(const std::string& name) const;

  // A block of a tensor, which must have the shape `whole`, however it was saved.
  StatusOr<Tensor> ReadSlice(const std::string& name, const Shape& whole,
                             const Extents& slice) const;

 private:
  struct Piece {
    const Entry* entry;
    Extents block;
  };

  BundleReader() = default;

  StatusOr<const Entry*> Find(const std::string& name) const;
  std::string PathOf(const Entry& entry) const;
  StatusOr<Tensor> ReadStored(const std::string& name, const Entry& entry) const;
  // The entries that hold some of `block`. Together they hold each of its elements once.
  StatusOr<std::vector<Piece>> PiecesOf(const std::string& name, const Entry& whole,
                                        const Extents& block) const;

  std::string prefix_;
  int num_shards_ = 0;
  std::map<std::string, Entry> entries_;
  std::map<std::string, Entry> slice_entries_;
};

}  // namespace runnel
