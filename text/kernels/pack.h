// Packs a matrix from a model's file, and quantizes it on the way if that is asked for.

#pragma once

#include <span>

#include "runnel/core/base/status.h"
#include "runnel/core/base/thread_pool.h"
#include "runnel/text/kernels/packed_layout.h"

namespace runnel::text::kernels {

struct StoredMatrix {
  // Its storage is one of the floats.
  PackedLayout sizes;
  // Dense, at any alignment. If they are a MappedFile's, their pages leave memory as they are read.
  const void* bytes;
  // Whether it is [inputs, units], and not [units, inputs].
  bool inputs_first = false;
};

// `storage` is the matrix's own, or is quantized. `activity` is empty, or has a sum of squares of
// each input in use; the weights of the larger ones are then rounded more finely. The result does
// not depend on the threads.
Status Pack(const StoredMatrix& matrix, Storage storage, std::span<const float> activity,
            ThreadShare& threads, uint8_t* packed);

}  // namespace runnel::text::kernels
