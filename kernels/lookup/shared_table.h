// For a kernel that searches a structure which it first has to build from its inputs.

#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "runnel/kernels/support/common.h"

namespace runnel {

// A Table has `Status Fill(std::span<const Tensor>)`, and may keep views of those tensors. A kernel
// is prepared again for each shape, so all that have the same constants share one.
template <typename Table>
class SharedTable {
 public:
  using Run = std::function<Status(KernelContext&, const Table&)>;

  // The table is made of all inputs but the first: now if they are constants, or else in each run.
  static StatusOr<Kernel> Prepare(const PrepareContext& ctx, const Run& run) {
    std::vector<Tensor> sources;
    for (int i = 1; i < ctx.num_inputs(); ++i) {
      if (ctx.constant(i) == nullptr) return FillingEachTime(run);
      sources.push_back(*ctx.constant(i));
    }
    RUNNEL_RETURN_IF_ERROR(RetainAll(sources));
    RUNNEL_ASSIGN_OR_RETURN(const Pointer shared, FindOrFill(std::move(sources)));
    return [shared, run](KernelContext& call) { return run(call, shared->table_); };
  }

  ~SharedTable() {
    const std::lock_guard lock(registry().mutex);
    const auto found = registry().tables.find(KeyOf(sources_));
    if (found != registry().tables.end() && found->second.expired()) registry().tables.erase(found);
  }

 private:
  using Pointer = std::shared_ptr<const SharedTable>;
  // Addresses and sizes. A table holds its sources, so they are neither written nor reused.
  using Key = Integers;

  struct Registry {
    std::mutex mutex;
    std::map<Key, std::weak_ptr<const SharedTable>> tables;
  };

  static Registry& registry() {
    static auto* const kRegistry = new Registry;
    return *kRegistry;
  }

  static Key KeyOf(const std::vector<Tensor>& sources) {
    Key key;
    for (const Tensor& source : sources)
      key.insert(key.end(), {reinterpret_cast<intptr_t>(source.data()), source.num_elements()});
    return key;
  }

  static StatusOr<Pointer> FindOrFill(std::vector<Tensor> sources) {
    const Key key = KeyOf(sources);
    std::unique_lock lock(registry().mutex);
    if (Pointer found = registry().tables[key].lock()) return found;
    lock.unlock();
    const auto made = std::make_shared<SharedTable>();
    made->sources_ = std::move(sources);
    RUNNEL_RETURN_IF_ERROR(made->table_.Fill(made->sources_));
    const std::lock_guard relocked(registry().mutex);
    registry().tables[key] = made;
    return Pointer(made);
  }

  static Kernel FillingEachTime(const Run& run) {
    return [run](KernelContext& call) -> Status {
      std::vector<Tensor> sources;
      for (int i = 1; i < call.num_inputs(); ++i) sources.push_back(call.input(i));
      Table table;
      RUNNEL_RETURN_IF_ERROR(table.Fill(sources));
      return run(call, table);
    };
  }

  std::vector<Tensor> sources_;
  Table table_;
};

}  // namespace runnel
