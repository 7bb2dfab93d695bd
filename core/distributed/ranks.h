// Collective operations among the processes of an MPI job.

#pragma once

#include <array>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/adapters/mpi/communicator.h"
#include "runnel/core/framework/run_control.h"
#include "runnel/core/framework/tensor.h"

namespace runnel {

// The processes that mpirun started, and what they do together. MPI hangs or mixes up bytes when
// ranks disagree, so each collective begins with a meeting at which they compare what they are
// about to do. That is also where a rank waits for the others, and can be interrupted. Thread-safe.
class Ranks {
 public:
  // Loads and starts MPI, once.
  static StatusOr<Ranks*> Join();
  // FAILED_PRECONDITION before Join: a graph alone never starts MPI.
  static StatusOr<Ranks*> Joined();

  int rank() const { return rank_; }
  int size() const { return size_; }

  // `purpose` must be the same on all ranks, or all get INVALID_ARGUMENT. It is in the message.
  // For float, double, int32 and int64. The result replaces `data`.
  Status AllReduce(std::string_view purpose, void* data, DType dtype, int64_t count,
                   mpi_plugin::Reduction reduction, const RunControl& control);
  Status Broadcast(std::string_view purpose, void* data, int64_t bytes, int root,
                   const RunControl& control);
  // The tensors of all ranks, joined along their first dimension, in which they may differ.
  StatusOr<Tensor> AllGather(std::string_view purpose, const Tensor& own,
                             const RunControl& control);
  // Whether `holds` on any rank.
  StatusOr<bool> Any(std::string_view purpose, bool holds);

 private:
  explicit Ranks(mpi_plugin::Communicator& mpi) : mpi_(mpi) {}
  static StatusOr<Ranks*> Start();

  // Returns the greatest `number` of any rank. An empty purpose is to exit.
  StatusOr<int64_t> Meet(std::string_view purpose, int64_t number, const RunControl& control);
  Status AwaitMeeting(const RunControl& control);
  void Exit();

  mpi_plugin::Communicator& mpi_;
  int rank_ = 0;
  int size_ = 1;
  std::mutex mutex_;
  // MPI may still write them after a meeting is given up.
  std::array<int64_t, 4> maxima_ = {};
  // Set once the ranks are out of step for good.
  Status broken_;
};

}  // namespace runnel
