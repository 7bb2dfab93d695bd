// What Runnel asks of MPI. That takes 400 ms to start, so it is in a shared object that is opened
// only when a program joins its ranks. Both sides are built together: this is no stable interface.

#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace runnel::mpi_plugin {

enum class Element { kFloat, kDouble, kInt32, kInt64 };
enum class Reduction { kSum, kMin, kMax };

// All ranks, apart from what the program itself does with MPI. One thread may call it at a time.
// Each call returns what went wrong, or nothing.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual std::string Open(int& rank, int& size) = 0;
  // Whether Open started MPI, so that Close must end it.
  virtual bool started_mpi() const = 0;
  virtual std::string Close() = 0;

  // Replaces each number with the greatest that any rank has, by the time that Poll says so.
  virtual std::string StartMaxima(std::span<int64_t> numbers) = 0;
  virtual std::string Poll(bool& is_done) = 0;

  virtual std::string AllReduce(void* data, int count, Element element, Reduction reduction) = 0;
  virtual std::string Broadcast(void* data, int bytes, int root) = 0;
  // Each rank gives its `bytes[rank]`.
  virtual std::string AllGather(const void* from, void* to, std::span<const int> bytes) = 0;
};

}  // namespace runnel::mpi_plugin

extern "C" [[gnu::visibility("default")]] runnel::mpi_plugin::Communicator* RunnelMpiCommunicator();
