// State that outlives a run, and the tensor element that refers to it.

#pragma once

#include <memory>

#include "runnel/core/framework/dtype.h"
#include "runnel/core/framework/shape.h"

namespace runnel {

class Resource {
 public:
  virtual ~Resource() = default;
};

// The type of the value behind a handle, or of a list's items. The dtype is kInvalid if unknown.
struct HandleType {
  DType dtype = DType::kInvalid;
  Shape shape = Shape::UnknownRank();
  // What the items that a list holds now have in common, which may be more than it asks of them.
  Shape held_shape = Shape::UnknownRank();

  friend bool operator==(const HandleType&, const HandleType&) = default;
};

// It points straight at the resource, so that using one looks nothing up.
struct ResourceHandle {
  std::shared_ptr<Resource> resource;
  HandleType type;
};

template <>
inline constexpr DType kDTypeOf<ResourceHandle> = DType::kResource;

}  // namespace runnel
