// Runs a program as a user would.

#pragma once

#include <csignal>
#include <string>
#include <vector>

#include <gtest/gtest.h>

namespace runnel::test {

class Process {
 public:
  // Starts it. If the path is absolute, it gets an empty environment, and so no runfiles of ours.
  Process(const std::string& program, std::vector<std::string> arguments);

  void Kill(int signal = SIGKILL) const;
  // The exit status, or -1 after a signal.
  int Wait() const;
  // Waits, and checks the status and that the output holds the text.
  testing::AssertionResult Ends(int status, const std::string& text) const;

  // Standard output and standard error so far.
  std::string output() const;

 private:
  std::string output_path_;
  int id_;
};

}  // namespace runnel::test
