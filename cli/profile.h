// Where the time of a model's runs goes.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "cli/json.h"
#include "runnel/cc/session/session.h"

namespace runnel::cli {

class Profile {
 public:
  void Add(std::vector<StepProfile> run);

  // The share of the steps' time that each provider took. "builtin" and "onednn" are always there.
  std::map<std::string, double> ProviderShares() const;
  // Tables by step and by op, the slowest first, with times for one run.
  void Print() const;
  Json ToJson() const;
  // The last run, for chrome://tracing or Perfetto.
  Status WriteTrace(const std::string& path) const;

 private:
  struct Row {
    std::string name;
    std::string op;
    std::string shapes;
    std::string provider;
    double calls = 0;
    double milliseconds = 0;
    double flops = 0;
  };

  std::vector<Row> Rows(bool by_op) const;

  std::vector<std::vector<StepProfile>> runs_;
};

}  // namespace runnel::cli
