// Converts between floats and one block of a packed matrix.

#pragma once

#include <array>

#include "runnel/text/kernels/packed_layout.h"

namespace runnel::text::kernels {

// [kBlock inputs, kPanel units]
using FloatBlock = std::array<float, kBlock * kPanel>;

// The weights that the block stands for.
void UnpackBlock(const PackedLayout& layout, const uint8_t* matrix, int64_t panel, int64_t block,
                 FloatBlock& weights);

// Writes it as a part of two float panels of the transposed matrix: kPanel lines of each.
void TransposeBlock(const FloatBlock& weights, float* first_panel, float* second_panel);

// Takes weights less their means and over their factors. Of several scales and zero points, each
// unit gets those with the least squared error, in which an input counts as much as its `costs`.
void QuantizeBlock(Storage storage, const FloatBlock& weights, const float* costs, uint8_t* block);

}  // namespace runnel::text::kernels
