#include "runnel/core/framework/op_registry.h"

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/registry.h"

namespace runnel {
namespace {

struct Tables {
  Registry<std::unique_ptr<OpDef>> ops;
  Registry<Status> faults;
};

Tables& GlobalTables() {
  static auto* const kTables = new Tables;
  return *kTables;
}

}  // namespace

void RegisterOp(std::string_view name, StatusOr<std::unique_ptr<OpDef>> def) {
  Tables& tables = GlobalTables();
  if (!def.ok()) {
    tables.faults.Add(name, def.status());
    return;
  }
  const std::string file = (*def)->file;
  if (!tables.ops.Add(name, std::move(*def))) {
    tables.faults.Add(name, AlreadyExists("op ", name, " is defined both in ",
                                          (*tables.ops.Find(name))->file, " and in ", file));
  }
}

StatusOr<const OpDef*> FindOp(std::string_view name) {
  if (const Status* fault = GlobalTables().faults.Find(name)) return *fault;
  if (const auto* def = GlobalTables().ops.Find(name)) return def->get();
  return NotFound("there is no op named '", name,
                  "'; link the library or load the plugin that defines it");
}

StatusOr<std::vector<const OpDef*>> AllOps() {
  Status first_fault;
  GlobalTables().faults.ForEach([&](const Status& fault) {
    if (first_fault.ok()) first_fault = fault;
  });
  RUNNEL_RETURN_IF_ERROR(first_fault);
  std::vector<const OpDef*> ops;
  GlobalTables().ops.ForEach([&](const auto& def) { ops.push_back(def.get()); });
  return ops;
}

}  // namespace runnel
