#include "runnel/core/distributed/ranks.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <limits>
#include <thread>

#include <absl/crc/crc32c.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"
#include "runnel/core/runtime/plugins/shared_object.h"

namespace runnel {
namespace {

// MPI counts in ints.
constexpr int64_t kMostPerCall = int64_t{1} << 27;
constexpr int kPollsBetweenChecks = 64;

std::atomic<Ranks*> joined = nullptr;
// Set before `joined`.
pid_t joined_process = 0;

Status CheckNotForked() {
  if (joined == nullptr || joined_process == getpid()) return OkStatus();
  return FailedPrecondition("a forked child is no rank of its parent's MPI job");
}

Status FromMpi(const std::string& error) {
  return error.empty() ? OkStatus() : Unavailable("MPI failed: ", error);
}

mpi_plugin::Element ElementOf(DType dtype) {
  using enum mpi_plugin::Element;
  if (IsFloating(dtype)) return dtype == DType::kFloat ? kFloat : kDouble;
  return dtype == DType::kInt32 ? kInt32 : kInt64;
}

}  // namespace

StatusOr<Ranks*> Ranks::Start() {
  RUNNEL_ASSIGN_OR_RETURN(
      void* const entry, BundledFunction("adapters/mpi/librunnel_mpi.so", "RunnelMpiCommunicator"));
  std::unique_ptr<Ranks> ranks(
      new Ranks(*reinterpret_cast<decltype(&RunnelMpiCommunicator)>(entry)()));
  RUNNEL_RETURN_IF_ERROR(FromMpi(ranks->mpi_.Open(ranks->rank_, ranks->size_)));
  // A rank that fails leaves without a word, which makes mpirun end the others.
  const auto at_exit = [](int status, void* self) {
    if (status == 0 && CheckNotForked().ok()) static_cast<Ranks*>(self)->Exit();
  };
  if (ranks->mpi_.started_mpi()) on_exit(at_exit, ranks.get());
  joined_process = getpid();
  joined = ranks.get();
  return ranks.release();
}

StatusOr<Ranks*> Ranks::Join() {
  RUNNEL_RETURN_IF_ERROR(CheckNotForked());
  static const auto* const kRanks = new StatusOr(Start());
  return *kRanks;
}

StatusOr<Ranks*> Ranks::Joined() {
  if (Ranks* const ranks = joined) return ranks;
  return FailedPrecondition("a collective op needs the program to call training::World::Join");
}

Status Ranks::AwaitMeeting(const RunControl& control) {
  RUNNEL_RETURN_IF_ERROR(FromMpi(mpi_.StartMaxima(maxima_)));
  bool is_done = false;
  for (int64_t polls = 1; !is_done; ++polls) {
    RUNNEL_RETURN_IF_ERROR(FromMpi(mpi_.Poll(is_done)));
    if (is_done || polls % kPollsBetweenChecks != 0) continue;
    RUNNEL_RETURN_IF_ERROR(control.Check());
    std::this_thread::yield();
  }
  return OkStatus();
}

StatusOr<int64_t> Ranks::Meet(std::string_view purpose, int64_t number, const RunControl& control) {
  RUNNEL_RETURN_IF_ERROR(broken_);
  const int64_t digest = static_cast<uint32_t>(absl::ComputeCrc32c(purpose));
  maxima_ = {digest, -digest, purpose.empty() ? rank_ : -1, number};
  if (Status met = AwaitMeeting(control); !met.ok()) {
    broken_ =
        Aborted("the ranks are out of step since an earlier collective failed: ", met.message());
    return met;
  }
  const auto [greatest, least_negated, exiting, greatest_number] = maxima_;
  if (greatest == -least_negated) return greatest_number;
  if (exiting >= 0) return Aborted("rank ", exiting, " has exited, and cannot join ", purpose);
  return InvalidArgument("the ranks disagree: rank ", rank_, " is at ", purpose,
                         ", and another is not; all must run the same collectives in one order");
}

// Each collective that the others still try meets this, and fails instead of waiting for ever.
void Ranks::Exit() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  while (!Meet("", 0, {}).ok()) {
    if (!broken_.ok()) return;
  }
  broken_ = Aborted("the process is exiting");
  mpi_.Close();
}

Status Ranks::AllReduce(std::string_view purpose, void* data, DType dtype, int64_t count,
                        mpi_plugin::Reduction reduction, const RunControl& control) {
  RUNNEL_RETURN_IF_ERROR(CheckNotForked());
  const std::lock_guard lock(mutex_);
  RUNNEL_RETURN_IF_ERROR(Meet(purpose, 0, control).status());
  for (int64_t done = 0; done < count; done += kMostPerCall) {
    RUNNEL_RETURN_IF_ERROR(FromMpi(mpi_.AllReduce(
        static_cast<char*>(data) + done * SizeOf(dtype),
        static_cast<int>(std::min(count - done, kMostPerCall)), ElementOf(dtype), reduction)));
  }
  return OkStatus();
}

Status Ranks::Broadcast(std::string_view purpose, void* data, int64_t bytes, int root,
                        const RunControl& control) {
  RUNNEL_RETURN_IF_ERROR(CheckNotForked());
  const std::lock_guard lock(mutex_);
  RUNNEL_RETURN_IF_ERROR(Meet(purpose, 0, control).status());
  for (int64_t done = 0; done < bytes; done += kMostPerCall) {
    RUNNEL_RETURN_IF_ERROR(
        FromMpi(mpi_.Broadcast(static_cast<char*>(data) + done,
                               static_cast<int>(std::min(bytes - done, kMostPerCall)), root)));
  }
  return OkStatus();
}

StatusOr<Tensor> Ranks::AllGather(std::string_view purpose, const Tensor& own,
                                  const RunControl& control) {
  RUNNEL_RETURN_IF_ERROR(CheckNotForked());
  const std::lock_guard lock(mutex_);
  RUNNEL_RETURN_IF_ERROR(Meet(purpose, 0, control).status());
  const int64_t own_rows = own.shape().dim(0);
  std::vector<int64_t> rows(size_);
  std::vector<int> bytes(size_, sizeof(int64_t));
  RUNNEL_RETURN_IF_ERROR(FromMpi(mpi_.AllGather(&own_rows, rows.data(), bytes)));

  const int64_t row_bytes = WithDim(own.shape(), 0, 1).num_elements() * SizeOf(own.dtype());
  int64_t all_rows = 0;
  for (int i = 0; i < size_; ++i) {
    if (rows[i] > std::numeric_limits<int>::max() / std::max<int64_t>(row_bytes, 1) - all_rows)
      return ResourceExhausted("what the ranks gather is past the limit of 2 GiB");
    all_rows += rows[i];
    bytes[i] = static_cast<int>(rows[i] * row_bytes);
  }
  RUNNEL_ASSIGN_OR_RETURN(Tensor all,
                          AllocateTensor(own.dtype(), WithDim(own.shape(), 0, all_rows)));
  RUNNEL_RETURN_IF_ERROR(FromMpi(mpi_.AllGather(own.data(), MutableData(all), bytes)));
  return all;
}

StatusOr<bool> Ranks::Any(std::string_view purpose, bool holds) {
  RUNNEL_RETURN_IF_ERROR(CheckNotForked());
  const std::lock_guard lock(mutex_);
  RUNNEL_ASSIGN_OR_RETURN(const int64_t any, Meet(purpose, holds ? 1 : 0, {}));
  return any != 0;
}

}  // namespace runnel
