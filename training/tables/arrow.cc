#include "runnel/training/tables/arrow.h"

#include "runnel/core/runtime/plugins/shared_object.h"

namespace runnel::trees {

StatusOr<const arrow_plugin::Readers*> ArrowReaders() {
  static const auto* const kEntry =
      new StatusOr(BundledFunction("adapters/arrow/librunnel_arrow.so", "RunnelArrowReaders"));
  RUNNEL_RETURN_IF_ERROR(kEntry->status());
  return reinterpret_cast<decltype(&RunnelArrowReaders)>(**kEntry)();
}

}  // namespace runnel::trees
