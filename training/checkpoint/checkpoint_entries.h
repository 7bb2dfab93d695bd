// Between the state of a job and the entries of a checkpoint.

#pragma once

#include <string>
#include <vector>

#include "runnel/core/io/checkpoint/tensor_bundle.h"
#include "runnel/training/checkpoint/job_inventory.h"

namespace runnel::training {

// The values of the moment, by entry. They share the variables' memory. For the whole of an eager
// job, that includes the restored values that still wait, and which layers are not built yet.
StatusOr<NamedTensors> CaptureEntries(const Scope& root, JobInventory inventory, bool is_whole_job);

// Finds the items of a job in a checkpoint.
class CheckpointEntries {
 public:
  static StatusOr<CheckpointEntries> Open(const std::string& path, internal::JobState& job,
                                          const JobInventory& inventory);

  // The entries that hold the item's parts, or none.
  std::vector<std::string> Find(const StateItem& item) const;
  // Whether the checkpoint was meant to have the item, though it has not.
  bool Misses(const StateItem& item) const;
  // Why the entries cannot be the item's, or "" if they can.
  std::string Mismatch(const StateItem& item, const std::vector<std::string>& entries) const;

  const BundleReader& reader() const { return reader_; }
  // With the job's numbers for its owners.
  const internal::Manifest& manifest() const { return manifest_; }

  // Empty if it has none.
  StatusOr<Tensor> ReadRandomPositions() const;
  // The values that are no item's.
  StatusOr<std::map<internal::StateKey, Tensor>> ReadUnclaimed() const;

 private:
  CheckpointEntries(BundleReader reader, const internal::JobState& job)
      : reader_(std::move(reader)), job_(&job) {}

  std::string FindPart(const StateItem& item, std::string_view suffix) const;

  BundleReader reader_;
  const internal::JobState* job_;
  internal::Manifest manifest_;
  // The other way round from the manifest's.
  std::map<std::string, internal::StateKey> keys_;
  // The names of the Scope's own items.
  std::set<std::string> own_names_;
  std::set<std::string> claimed_;
};

}  // namespace runnel::training
