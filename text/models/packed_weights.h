// The matrices of a model that are held at their stored size, or quantized.

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runnel/cc/nn/layer.h"
#include "runnel/core/io/onnx/stored_tensor.h"
#include "runnel/text/kernels/pack.h"

namespace runnel::text::internal {

struct PackedMatrix {
  kernels::PackedLayout layout;
  Input bytes;

  // [..., inputs] becomes [..., units].
  Output Multiply(const Scope& s, const Output& x) const;
  // Each id becomes the weights of that unit.
  Output Gather(const Scope& s, const Output& ids) const;
};

// For one thread at a time.
class PackedWeights {
 public:
  // The size of the model's files bounds what is allocated ahead.
  PackedWeights(int threads, int64_t file_bytes) : threads_(threads), file_bytes_(file_bytes) {}

  // Packs it as a constant of `s`, unless that has been done. Without `quantized`, it loses
  // nothing.
  StatusOr<PackedMatrix> Add(const Scope& s, const std::string& name,
                             const onnx::StoredTensor& stored, bool inputs_first,
                             std::optional<kernels::Storage> quantized);
  bool Has(const std::string& name) const { return matrices_.contains(name); }

  // Multiplies eagerly, keeping none of the matrix, and notes how large each input was for a later
  // Add.
  Output Observe(const Scope& s, const std::string& name, const onnx::StoredTensor& stored,
                 bool inputs_first, const Output& x);

 private:
  StatusOr<Tensor> Allocate(int64_t bytes);

  ThreadShare threads_;
  int64_t file_bytes_;
  std::map<std::string, PackedMatrix> matrices_;
  std::map<std::string, std::vector<float>> activities_;
  // Small matrices lie one after another in large blocks, which get huge pages.
  std::shared_ptr<void> slab_;
  int64_t slab_bytes_ = 0;
  int64_t used_bytes_ = 0;
};

}  // namespace runnel::text::internal
