// Trains a convolutional network to tell ten kinds of clothes apart.
//
// Read classifier.cc for the network and the graph around it, and then job.cc for the loop that
// runs that graph. Kill the program whenever you like. Started again, it goes on from its last
// checkpoint, and ends with the same weights as if nothing had happened.

#include <cstdio>

#include "examples/job.h"
#include "runnel/runnel.h"

namespace examples {
namespace {

runnel::Status Main(const Flags& flags) {
  RUNNEL_ASSIGN_OR_RETURN(const Clothes clothes, Clothes::Load(flags.data_dir, flags.seed));
  const runnel::Scope s = runnel::Scope::NewRootScope({.seed = flags.seed});
  runnel::training::Adam adam = NewAdam();
  const Classifier model = BuildClassifier(s, adam);
  return TrainAndTest(s, model, clothes, flags, JobOptions(s, model, clothes, flags));
}

}  // namespace
}  // namespace examples

int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // So that a killed run has shown all it printed.
  return examples::ExitCode(examples::Main(examples::ParseFlagsOrExit(argc, argv)));
}
