#include <cstdio>

#include "runnel/compatibility/more_samples.h"
#include "runnel/compatibility/samples.h"

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: write_samples FOLDER\n", stderr);
    return 2;
  }
  runnel::Status status = runnel::compatibility::WriteSamples(argv[1]);
  if (status.ok()) status = runnel::compatibility::WriteMoreSamples(argv[1]);
  if (!status.ok()) std::fprintf(stderr, "error: %s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
