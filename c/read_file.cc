// The op with which C programs read their inputs, as cppflow's do. C++ programs have no need of it.

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/base/readable_folders.h"
#include "runnel/core/framework/kernel.h"
#include "runnel/core/framework/kernel_call.h"
#include "runnel/core/framework/op.h"

namespace runnel::c {
namespace {

constexpr int64_t kMaxFileBytes = int64_t{1} << 31;

RUNNEL_OP("ReadFile")
    .Doc("The bytes of a file in one of the readable folders.")
    .Input("filename: string")
    .Output("contents: string")
    .Trait(OpTrait::kStateful)
    .ShapeFn([](ShapeContext& c) {
      c.SetOutput(0, Shape());
      return c.RequireScalar(0);
    });

Status ReadNamedFile(KernelContext& ctx) {
  const std::string& path = ctx.input<std::string>(0)[0];
  RUNNEL_RETURN_IF_ERROR(CheckReadable(path, ctx.call().host.readable_folders));
  RUNNEL_ASSIGN_OR_RETURN(ctx.output<std::string>(0)[0], ReadFile(path, kMaxFileBytes));
  return OkStatus();
}
RUNNEL_KERNEL("ReadFile", ReadNamedFile);

}  // namespace
}  // namespace runnel::c
