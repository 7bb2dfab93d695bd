// Reading checkpoints from inside a graph, as a SavedModel's restore op does.

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "runnel/core/base/readable_folders.h"
#include "runnel/core/io/checkpoint/tensor_bundle.h"
#include "runnel/kernels/support/common.h"

namespace runnel {
namespace {

// `spec` is the whole shape, then "start,size" or "-" for each dimension, as in "8 4 2,3:-".
StatusOr<Tensor> ReadPart(const BundleReader& reader, const std::string& name,
                          std::string_view spec) {
  std::vector<std::string_view> sizes = absl::StrSplit(spec, ' ');
  const std::vector<std::string_view> extents = absl::StrSplit(sizes.back(), ':');
  sizes.pop_back();
  bool valid = extents.size() == sizes.size();
  Shape whole;
  Extents part(sizes.size());
  for (size_t axis = 0; valid && axis < sizes.size(); ++axis) {
    const std::pair<std::string_view, std::string_view> extent = absl::StrSplit(extents[axis], ',');
    int64_t size = 0;
    valid = absl::SimpleAtoi(sizes[axis], &size);
    whole.Append(size);
    part[axis] = {0, size};
    if (extents[axis] != "-")
      valid &= absl::SimpleAtoi(extent.first, &part[axis].start) &&
               absl::SimpleAtoi(extent.second, &part[axis].size);
  }
  if (!valid) return InvalidArgument("'", spec, "' does not describe a slice");
  return reader.ReadSlice(name, whole, part);
}

Status Restore(KernelContext& ctx) {
  const std::string& prefix = ctx.input<std::string>(0)[0];
  for (const std::string& file : BundleFiles(prefix))
    RUNNEL_RETURN_IF_ERROR(CheckReadable(file, ctx.call().host.readable_folders));
  RUNNEL_ASSIGN_OR_RETURN(const BundleReader reader, BundleReader::Open(prefix));
  for (int i = 0; i < std::ssize(ctx.call().outputs); ++i) {
    RUNNEL_RETURN_IF_ERROR(ctx.CheckInterrupted());
    const std::string& name = ctx.input<std::string>(1)[i];
    const std::string& spec = ctx.input<std::string>(2)[i];
    RUNNEL_ASSIGN_OR_RETURN(const Tensor tensor,
                            spec.empty() ? reader.Read(name) : ReadPart(reader, name, spec));
    RUNNEL_RETURN_IF_ERROR(
        ctx.SetOutput(i, tensor).WithContext(absl::StrCat("'", name, "' in ", prefix)));
  }
  return OkStatus();
}
RUNNEL_KERNEL("RestoreV2", Restore);

}  // namespace
}  // namespace runnel
