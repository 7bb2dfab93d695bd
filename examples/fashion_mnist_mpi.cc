// The job of fashion_mnist.cc, with each batch shared among the ranks of an MPI job:
//
//   tools/mpirun -n 2 bazel-bin/examples/fashion_mnist_mpi
//
// The batches do not depend on the number of ranks, if that divides their size. So it resumes with
// any.

#include <cstdio>

#include "examples/job.h"
#include "runnel/runnel.h"

namespace examples {
namespace {

namespace training = runnel::training;

runnel::Status Main(const Flags& flags) {
  RUNNEL_ASSIGN_OR_RETURN(const training::World world, training::World::Join());
  RUNNEL_ASSIGN_OR_RETURN(const Clothes clothes,
                          Clothes::Load(flags.data_dir, flags.seed, {world.size(), world.rank()}));
  const runnel::Scope s = runnel::Scope::NewRootScope({.seed = flags.seed + world.rank()});
  training::DataParallel adam(world, NewAdam());
  const Classifier model = BuildClassifier(s, adam);

  training::SupervisorOptions options = JobOptions(s, model, clothes, flags, world.rank() == 0);
  options.world = world;
  return TrainAndTest(s, model, clothes, flags, options);
}

}  // namespace
}  // namespace examples

int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  return examples::ExitCode(examples::Main(examples::ParseFlagsOrExit(argc, argv)));
}
