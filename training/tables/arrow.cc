#include "runnel/training/tables/arrow.h"

#include <dlfcn.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/runtime/shared_object.h"

namespace runnel::trees {
namespace {

StatusOr<const arrow_plugin::Readers*> Load() {
  RUNNEL_ASSIGN_OR_RETURN(const std::string path,
                          FindBundledFile("plugins/arrow/librunnel_arrow.so"));
  RUNNEL_ASSIGN_OR_RETURN(void* const handle, OpenSharedObject(path));
  const auto entry =
      reinterpret_cast<decltype(&RunnelArrowReaders)>(dlsym(handle, "RunnelArrowReaders"));
  if (entry == nullptr) return FailedPrecondition(path, " does not export RunnelArrowReaders");
  return entry();
}

}  // namespace

StatusOr<const arrow_plugin::Readers*> ArrowReaders() {
  static const auto* const kReaders = new StatusOr(Load());
  return *kReaders;
}

}  // namespace runnel::trees
