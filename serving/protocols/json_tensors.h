// Between tensors and JSON's nested lists.

#pragma once

#include <span>
#include <vector>

#include "runnel/serving/core/servable.h"
#include "runnel/serving/protocols/json.h"

namespace runnel::serving::internal {

// The elements of nested lists, in order. They point into the JSON.
struct NestedLists {
  // Fails unless all lists at each depth are equally long.
  static StatusOr<NestedLists> Of(const json::value& value);
  // As if the rows were the items of one list.
  static StatusOr<NestedLists> OfRows(std::span<const json::value* const> rows);

  // Fails if an element is not of the type, or out of its range. `is_cell` is as in TensorSpec.
  StatusOr<Tensor> ToTensor(DType dtype, bool is_cell = false) const;

  Shape shape;
  std::vector<const json::value*> elements;
};

// Whether it is {"b64": "..."}, which stands for bytes.
bool IsBase64(const json::value& value);
// From a string or such an object.
StatusOr<std::string> BytesOf(const json::value& value);

// Writes the elements of a tensor. A float has the fewest digits that give it back.
class ElementWriter {
 public:
  enum class Strings {
    // Bytes that are not UTF-8 are an error.
    kText,
    kBase64UnlessText,
    kBase64,
  };

  static StatusOr<ElementWriter> For(const Tensor& tensor, Strings strings);

  // Appends lists of that shape, filled from the element at `first` on.
  void Write(std::span<const int64_t> dims, int64_t first, std::string& out) const;

 private:
  ElementWriter(Tensor tensor, Strings strings) : tensor_(std::move(tensor)), strings_(strings) {}
  void WriteElement(int64_t index, std::string& out) const;

  Tensor tensor_;
  Strings strings_;
};

void AppendFloat(float number, std::string& out);

}  // namespace runnel::serving::internal
