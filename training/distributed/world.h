// Synchronous training on the processes that mpirun starts. Each has the whole model and a share of
// each batch, and they average their gradients in every step.

#pragma once

#include "runnel/cc/graph/scope.h"

namespace runnel::training {

// This process among those of its MPI job. A program that mpirun did not start is a world of one.
class World {
 public:
  // Loads and starts MPI, unless that is done. The collective ops need it. MPI ends with the
  // process, and if that exits with a failure, mpirun ends the other ranks.
  static StatusOr<World> Join();

  // From 0, which is the chief.
  int rank() const { return rank_; }
  int size() const { return size_; }

 private:
  World(int rank, int size) : rank_(rank), size_(size) {}

  int rank_;
  int size_;
};

// Gives each global variable the value that it has on rank 0. All ranks must run it together. A
// Supervisor that is given the World does so by itself.
Operation BroadcastVariables(const Scope& scope, Location location = Location::current());

}  // namespace runnel::training
