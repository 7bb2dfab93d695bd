// The values inside variant tensors: lists and optionals.

#pragma once

#include <span>
#include <vector>

#include "runnel/core/framework/kernel.h"
#include "runnel/core/framework/variant.h"
#include "runnel/kernels/list/list_items.h"

namespace runnel {

// Cheap to copy. An optional is a list of any tensors, or of none.
class TensorList final : public VariantValue {
 public:
  // Lists are freed recursively, so lists in lists have a limit.
  static constexpr int kMaxNesting = 32;
  // An item that is set takes over 200 bytes.
  static constexpr int64_t kMaxItems = int64_t{1} << 24;

  // `dtype` is kInvalid for an optional. A negative `capacity` sets no limit.
  TensorList(DType dtype, const Shape& element_shape, int64_t capacity = -1)
      : dtype_(dtype), element_shape_(element_shape), capacity_(capacity) {}

  // The list in a scalar tensor.
  static StatusOr<const TensorList*> Of(const Tensor& tensor);
  // The same, to change. The tensor gets a copy of the list unless it is its only holder.
  static StatusOr<TensorList*> Own(Tensor& tensor);
  Tensor ToTensor() &&;

  DType dtype() const { return dtype_; }
  const Shape& element_shape() const { return element_shape_; }
  int64_t size() const { return items_.size(); }

  Status Resize(int64_t size);
  // An index past the end is an error unless the list `grows`.
  Status Set(int64_t index, const Tensor& item, bool grows);
  // Sets items to the rows of `tensor`.
  Status SetRows(std::span<const int64_t> indices, const Tensor& tensor, bool grows);
  // Sets the first items to pieces of `tensor`, of these numbers of rows.
  Status SetPieces(std::span<const int64_t> lengths, const Tensor& tensor, bool grows);
  // Each item that is set becomes zeros of its shape.
  void Zero();
  Status Add(const TensorList& terms);
  // Whether setting an item adds to it.
  void set_accumulates(bool accumulates) { accumulates_ = accumulates; }

  // `expected` may help to tell the shape of an item that is not set.
  StatusOr<Tensor> At(int64_t index, const Shape& expected = Shape::UnknownRank()) const;

  // These set an output, taking what they can of the items' shape from what is expected of it.
  Status Read(const KernelContext& ctx, int output, int64_t index) const;
  Status Stack(const KernelContext& ctx, std::span<const int64_t> indices) const;
  // Also sets a second output, to the items' first sizes. `leading` has those of unset items.
  Status Concatenate(const KernelContext& ctx, std::span<const int64_t> leading) const;

 private:
  Status CheckIndex(int64_t index) const;
  Status CopyItem(int64_t index, void* to) const;
  StatusOr<Shape> ItemShape(const Shape& expected, std::span<const int64_t> indices) const;

  DType dtype_;
  Shape element_shape_;
  int64_t capacity_;
  int nesting_ = 1;
  bool accumulates_ = false;
  ListItems items_;
};

// Gradients with respect to lists are lists, which must be cleared and added. These take either.
StatusOr<Tensor> ZerosLike(const Tensor& tensor);
Status AddTo(Tensor& sum, const Tensor& term);

// 0 to count - 1.
std::vector<int64_t> AllIndices(int64_t count);

}  // namespace runnel
