#include <cstdio>

#include "cli/command.h"
#include "cli/output.h"
#include "runnel/core/base/errors.h"

int main(int argc, char** argv) {
  runnel::Status status = runnel::CatchExceptions([&] {
    const runnel::cli::Command command = runnel::cli::ParseCommandOrExit(argc, argv);
    return command.action(command);
  });
  if (status.ok() && (std::fflush(stdout) != 0 || std::ferror(stdout) != 0))
    status = runnel::Unavailable("cannot write to standard output");
  if (!status.ok()) runnel::cli::PrintError(status);
  return status.ok() ? 0 : 1;
}
