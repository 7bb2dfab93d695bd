#include <mpi.h>

#include <array>
#include <numeric>
#include <vector>

#include "runnel/adapters/mpi/communicator.h"

namespace runnel::mpi_plugin {
namespace {

constexpr const char* kWrongThread =
    "its thread level lets only the thread that initialized it make calls; use that thread, or ask "
    "MPI_Init_thread for MPI_THREAD_SERIALIZED";

std::string Explain(int code) {
  if (code == MPI_SUCCESS) return "";
  std::array<char, MPI_MAX_ERROR_STRING> text = {};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  return length > 0 ? text.data() : "MPI error " + std::to_string(code);
}

class OpenMpi final : public Communicator {
 public:
  std::string Open(int& rank, int& size) override {
    int is_running = 0;
    int has_ended = 0;
    MPI_Initialized(&is_running);
    MPI_Finalized(&has_ended);
    if (has_ended != 0) return "the program has already finalized MPI";
    started_mpi_ = is_running == 0;
    int code = started_mpi_
                   ? MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &thread_level_)
                   : MPI_Query_thread(&thread_level_);
    if (code != MPI_SUCCESS) return Explain(code);
    if (!MayCallFromThisThread()) return kWrongThread;
    code = MPI_Comm_dup(MPI_COMM_WORLD, &ranks_);
    if (code != MPI_SUCCESS) return Explain(code);
    MPI_Comm_set_errhandler(ranks_, MPI_ERRORS_RETURN);
    MPI_Comm_rank(ranks_, &rank_);
    rank = rank_;
    return Explain(MPI_Comm_size(ranks_, &size));
  }

  bool started_mpi() const override { return started_mpi_; }
  std::string Close() override { return Explain(MPI_Finalize()); }

  // Every collective begins with this.
  std::string StartMaxima(std::span<int64_t> numbers) override {
    if (!MayCallFromThisThread()) return kWrongThread;
    // NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): Poll completes the request.
    return Explain(MPI_Iallreduce(MPI_IN_PLACE, numbers.data(), static_cast<int>(numbers.size()),
                                  MPI_INT64_T, MPI_MAX, ranks_, &pending_));
  }

  std::string Poll(bool& is_done) override {
    int flag = 0;
    const int code = MPI_Test(&pending_, &flag, MPI_STATUS_IGNORE);
    is_done = flag != 0;
    return Explain(code);
  }

  std::string AllReduce(void* data, int count, Element element, Reduction reduction) override {
    const std::array types = {MPI_FLOAT, MPI_DOUBLE, MPI_INT32_T, MPI_INT64_T};
    const std::array operations = {MPI_SUM, MPI_MIN, MPI_MAX};
    return Explain(MPI_Allreduce(MPI_IN_PLACE, data, count, types.at(static_cast<size_t>(element)),
                                 operations.at(static_cast<size_t>(reduction)), ranks_));
  }

  std::string Broadcast(void* data, int bytes, int root) override {
    return Explain(MPI_Bcast(data, bytes, MPI_BYTE, root, ranks_));
  }

  std::string AllGather(const void* from, void* to, std::span<const int> bytes) override {
    std::vector<int> offsets(bytes.size());
    std::exclusive_scan(bytes.begin(), bytes.end(), offsets.begin(), 0);
    return Explain(MPI_Allgatherv(from, bytes[rank_], MPI_BYTE, to, bytes.data(), offsets.data(),
                                  MPI_BYTE, ranks_));
  }

 private:
  bool MayCallFromThisThread() const {
    int is_main = 0;
    return thread_level_ >= MPI_THREAD_SERIALIZED ||
           (MPI_Is_thread_main(&is_main) == MPI_SUCCESS && is_main != 0);
  }

  bool started_mpi_ = false;
  int thread_level_ = MPI_THREAD_SINGLE;
  int rank_ = 0;
  MPI_Comm ranks_ = MPI_COMM_NULL;
  MPI_Request pending_ = MPI_REQUEST_NULL;
};

}  // namespace
}  // namespace runnel::mpi_plugin

runnel::mpi_plugin::Communicator* RunnelMpiCommunicator() {
  static auto* const kCommunicator = new runnel::mpi_plugin::OpenMpi;
  return kCommunicator;
}
