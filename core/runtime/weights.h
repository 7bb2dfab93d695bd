// Values that depend only on constants and on variables that a plan does not write: folded batch
// norms, packed matrices. Each is computed once for each version of its variables, and all the
// plans of a session share it.

#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "runnel/core/framework/fused_op_params.h"

namespace runnel {

struct KernelHost;
class RunControl;
class VariableResource;

// A node that lays its one input out for a kernel.
struct Packing : FusedOpParams {
  // Whether every element is kept as it is, so that the input can be dropped.
  virtual bool is_reversible() const { return false; }
  virtual void Unpack(const Tensor& /*packed*/, void* /*original*/) const {}
};

class Weight;

struct WeightOutput {
  std::shared_ptr<Weight> weight;
  int index = 0;
};

// Of a _Weight node, which is no step: the executor binds its output before a run.
struct WeightParams : FusedOpParams {
  std::string ToString() const override;

  WeightOutput value;
  // If the value is a Packing of another: how, and of what.
  std::shared_ptr<const Packing> packing;
  WeightOutput unpacked;
  ValueInfo unpacked_info;
};

// A variable, and the version that something was computed from.
using VariableVersion = std::pair<VariableResource*, uint64_t>;

struct WeightValues {
  // Never 0, and another for each WeightValues of a cache.
  uint64_t serial = 0;
  std::vector<Tensor> tensors;
  std::vector<VariableVersion> versions;
};

class WeightSet;

// Makes one Weight of those that are computed alike. It keeps none alive. Thread-safe.
class WeightCache {
 public:
  std::shared_ptr<Weight> Constant(const Tensor& value);
  // The node has no effects, or reads the variable behind its one input, a Constant.
  std::shared_ptr<Weight> Computed(std::shared_ptr<const NodeDef> node,
                                   std::vector<WeightOutput> inputs);

  using Substitutes = std::map<const Weight*, std::shared_ptr<Weight>>;
  // A weight that is like no other, and has no value. It is only ever substituted.
  static std::shared_ptr<Weight> Placeholder();
  // What is computed as `weight` is, but from the substitutes. What it finds is added to them.
  std::shared_ptr<Weight> Substitute(const std::shared_ptr<Weight>& weight,
                                     Substitutes& substitutes);

 private:
  friend class WeightSet;

  std::shared_ptr<Weight> Intern(std::string key, std::shared_ptr<Weight> fresh);

  std::mutex table_mutex_;
  std::unordered_map<std::string, std::weak_ptr<Weight>> table_;
  size_t sweep_at_ = 0;

  // Held while weights are computed.
  std::mutex values_mutex_;
  // They are kept here so that a plan that is not run holds no old version.
  std::map<const WeightSet*, std::shared_ptr<const WeightValues>> values_;
  uint64_t serial_ = 0;
};

// The weights of one plan. Thread-safe.
class WeightSet {
 public:
  WeightSet(std::vector<WeightOutput> weights, const KernelHost& host);
  ~WeightSet();

  // Their values now. Unless a variable has changed, it only compares versions.
  StatusOr<std::shared_ptr<const WeightValues>> Get(const RunControl& control) const;

 private:
  StatusOr<std::shared_ptr<const WeightValues>> Refresh(const RunControl& control) const;

  const std::vector<WeightOutput> weights_;
  const KernelHost& host_;
  mutable std::mutex mutex_;
  mutable std::weak_ptr<const WeightValues> latest_;
};

}  // namespace runnel
