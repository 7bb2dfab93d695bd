// A rank that fork_test.cc starts. It initializes MPI itself if it is given a thread level, and
// prints what a collective gives in a child, on its main thread and on another.

#include <mpi.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <string_view>
#include <thread>

#include "runnel/core/distributed/ranks.h"

int main(int argc, char** argv) {
  int provided = 0;
  if (argc > 1) {
    const bool is_funneled = std::string_view(argv[1]) == "funneled";
    MPI_Init_thread(nullptr, nullptr, is_funneled ? MPI_THREAD_FUNNELED : MPI_THREAD_SERIALIZED,
                    &provided);
  }
  const runnel::StatusOr<runnel::Ranks*> ranks = runnel::Ranks::Join();
  const auto report = [&](const char* where) {
    const runnel::Status status =
        ranks.ok() ? (*ranks)->Any("test", true).status() : ranks.status();
    std::cout << where << ": " << status << "; " << std::flush;
  };
  const pid_t child = fork();
  if (child == 0) {
    report("child");
    std::exit(0);  // With the handlers that end MPI.
  }
  waitpid(child, nullptr, 0);
  report("main");
  std::thread(report, "other").join();
  if (argc > 1) MPI_Finalize();
}
