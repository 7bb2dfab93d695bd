#include "runnel/testing/process.h"

#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>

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

Process::~Process() {
  if (has_ended_) return;
  Kill();
  Wait();
}

void Process::Kill(int signal) const { kill(id_, signal); }

int Process::Wait() const {
  int status = 0;
  waitpid(id_, &status, 0);
  has_ended_ = true;
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

testing::AssertionResult Process::Ends(int status, const std::string& text) const {
  const int actual = Wait();
  if (actual == status && output().find(text) != std::string::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "it ended with " << actual << " and printed:\n" << output();
}

testing::AssertionResult Process::Prints(const std::string& text) const {
  if (Eventually([&] { return output().find(text) != std::string::npos; }))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "it printed:\n" << output();
}

std::string Process::output() const { return ReadBytes(output_path_); }

Process Mpirun(int ranks, std::vector<std::string> command) {
  setenv("HOME", NewFolder().c_str(), /*overwrite=*/0);
  // The default store maps a fixed address, which ThreadSanitizer keeps for itself.
  setenv("PMIX_MCA_gds", "hash", /*overwrite=*/0);
  command.insert(command.begin(), {"--allow-run-as-root", "--oversubscribe", "--bind-to", "none",
                                   "--mca", "pml", "ob1", "--mca", "btl", "self,sm", "--prtemca",
                                   "plm_ssh_agent", "false", "-n", std::to_string(ranks)});
  // Open MPI patches the functions that sanitizers replace, and does not free all that it
  // allocates.
  command.insert(command.begin(),
                 {"--mca", "memory", "^patcher", "-x", "LSAN_OPTIONS=detect_leaks=0"});
  return {"../runnel_conda/mpirun", std::move(command)};
}

bool Eventually(const std::function<bool()>& holds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(2);
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

}  // namespace runnel::test
