// Runs a program as a user would.

#pragma once

#include <csignal>
#include <functional>
#include <string>
#include <vector>

#include <gtest/gtest.h>

namespace runnel::test {

class Process {
 public:
  // Starts it. If the path is absolute, it gets an empty environment, and so no runfiles of ours.
  Process(const std::string& program, std::vector<std::string> arguments);
  // Kills it, unless it has been waited for.
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  void Kill(int signal = SIGKILL) const;
  // The exit status, or -1 after a signal.
  int Wait() const;
  // Waits, and checks the status and that the output holds the text.
  testing::AssertionResult Ends(int status, const std::string& text) const;

  // Waits until the output holds the text.
  testing::AssertionResult Prints(const std::string& text) const;
  // Standard output and standard error so far.
  std::string output() const;

 private:
  std::string output_path_;
  int id_;
  mutable bool has_ended_ = false;
};

// On this machine, over shared memory, however few CPUs it has.
Process Mpirun(int ranks, std::vector<std::string> command);

// Waits until it holds, or gives false after some minutes.
bool Eventually(const std::function<bool()>& holds);

}  // namespace runnel::test
