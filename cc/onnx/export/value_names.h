// The names of a model that is being written. ONNX wants each value's to be its own, in all
// subgraphs too.

#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

namespace runnel::onnx {

class ValueNames {
 public:
  // From now on, only Keep gives it.
  void Reserve(const std::string& name) { reserved_.insert(name); }

  // The name itself the first time, and afterwards a fresh one like it.
  std::string Keep(const std::string& name) {
    return used_.insert(name).second ? name : Fresh(name);
  }

  // `wanted`, with a number if that is used or reserved.
  std::string Fresh(const std::string& wanted) {
    std::string name = wanted;
    while (reserved_.contains(name) || !used_.insert(name).second)
      name = wanted + "_" + std::to_string(++last_numbers_[wanted]);
    return name;
  }

 private:
  std::unordered_set<std::string> reserved_;
  std::unordered_set<std::string> used_;
  std::unordered_map<std::string, int> last_numbers_;
};

}  // namespace runnel::onnx
