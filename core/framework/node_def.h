// One use of an op, apart from where its inputs come from.

#pragma once

#include <source_location>
#include <string>

#include "runnel/core/framework/attrs.h"
#include "runnel/core/framework/op_def.h"

namespace runnel {

struct FusedOpParams;

struct NodeDef {
  std::string name;
  const OpDef* op = nullptr;
  // Complete and checked.
  Attrs attrs;
  // The line of the user's that made the node. Its line is 0 if there is none.
  std::source_location location;
  // Only for nodes that the compiler made.
  std::shared_ptr<const FusedOpParams> params = nullptr;
  // The task that was asked for, as in "/job:ps/task:0". Empty leaves the choice to the session.
  std::string device = {};

  // The definition of the `index`th input tensor, counting each member of a list.
  const ArgDef& InputDef(int index) const;

  // `status` with the node's name, op and location before its message.
  Status Blame(const Status& status) const;
};

// "file.cc:12: " before the message, if the location is known.
Status AtLocation(const std::source_location& location, const Status& status);

}  // namespace runnel
