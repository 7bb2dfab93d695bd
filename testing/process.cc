#include "runnel/testing/process.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "runnel/testing/files.h"

namespace runnel::test {

Process::Process(const std::string& program, std::vector<std::string> arguments)
    : output_path_(NewFolder() + "/output") {
  WriteBytes(output_path_, "");
  arguments.insert(arguments.begin(), program);
  std::vector<char*> argv(arguments.size() + 1);
  for (size_t i = 0; i < arguments.size(); ++i) argv[i] = arguments[i].data();
  id_ = fork();
  if (id_ < 0) throw std::runtime_error("cannot start " + program);
  if (id_ > 0) return;
  if (program.starts_with('/')) clearenv();
  if (freopen(output_path_.c_str(), "w", stdout) && dup2(STDOUT_FILENO, STDERR_FILENO) >= 0)
    execv(argv[0], argv.data());
  _exit(127);
}

void Process::Kill(int signal) const { kill(id_, signal); }

int Process::Wait() const {
  int status = 0;
  waitpid(id_, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

testing::AssertionResult Process::Ends(int status, const std::string& text) const {
  const int actual = Wait();
  if (actual == status && output().find(text) != std::string::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "it ended with " << actual << " and printed:\n" << output();
}

std::string Process::output() const { return ReadBytes(output_path_); }

}  // namespace runnel::test
