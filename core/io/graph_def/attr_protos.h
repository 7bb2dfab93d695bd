// Between attributes and their messages.

#pragma once

#include "runnel/core/base/function_ref.h"
#include "runnel/core/framework/op_def.h"
#include "runnel/core/io/graph_def/source_graph.h"
#include "runnel/core/proto/graph.pb.h"

namespace runnel {

// Null if the node has none of that name.
const proto::AttrValue* FindAttr(const proto::NodeDef& message, std::string_view name);

// Sets the attributes of `node`, and notes in it those that Runnel cannot honour. Those
// that only tell TensorFlow how to go about its work are left out. For `spare_bytes`, see
// TensorFromProto.
Status ReadAttrs(const proto::NodeDef& message, const OpDef& op, SourceNode& node,
                 int64_t& spare_bytes);

// `name_of` writes a function to the library.
Status WriteAttrs(
    const Attrs& attrs, proto::NodeDef& message,
    FunctionRef<StatusOr<std::string>(const std::shared_ptr<const FunctionBody>&)> name_of);

}  // namespace runnel
