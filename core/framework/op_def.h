// An op's definition, as OpBuilder leaves it.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/core/framework/attrs.h"
#include "runnel/core/framework/op.h"
#include "runnel/core/framework/op_roles.h"

namespace runnel {

// The longest list of tensors that an attribute can ask for.
inline constexpr int64_t kMaxListSize = 1 << 20;

// An input or an output. It has a `dtype`, a `type_attr` or a `type_list_attr`.
struct ArgDef {
  std::string name;
  DType dtype = DType::kInvalid;
  std::string type_attr;
  std::string type_list_attr;
  // If set, the argument is a list of that many tensors of one type.
  std::string number_attr;
  bool is_written = false;

  bool is_list() const { return !number_attr.empty() || !type_list_attr.empty(); }

  // The number and the types of its tensors, given complete attributes.
  int Size(const Attrs& attrs) const;
  DType TypeAt(const Attrs& attrs, int position) const;

  // As it was declared: "values: N * T".
  std::string ToString() const;
};

struct AttrDef {
  std::string name;
  AttrKind kind = AttrKind::kInt;
  std::optional<AttrValue> default_value;
  // Empty allows any.
  std::vector<DType> allowed_types;
  std::vector<std::string> allowed_strings;
  std::optional<int64_t> minimum;

  Status Validate(const AttrValue& value) const;
};

// On a node that the compiler widened, the type that T was.
inline constexpr std::string_view kNarrowTypeAttr = "_narrow";

struct OpDef {
  std::string name;
  std::string doc;
  // The source file of the definition.
  std::string file;
  std::vector<ArgDef> inputs;
  std::vector<ArgDef> outputs;
  std::vector<AttrDef> attrs;
  unsigned traits = 0;
  OpRole role = OpRole::kNone;
  OpAlgebra algebra;
  ShapeFunction shape_function;

  bool Has(OpTrait trait) const { return (traits >> static_cast<int>(trait) & 1) != 0; }
  bool is_internal() const { return name.starts_with('_'); }
  const AttrDef* FindAttr(std::string_view attr_name) const;

  // Checks the given attributes and adds the defaults.
  StatusOr<Attrs> CompleteAttrs(Attrs given) const;
};

}  // namespace runnel
